#include "daemon/engine/cpu/ops/images/window.h"

#include <math.h>
#include <string.h>

typedef enum {
    PAD_VALID,
    PAD_CUSTOM,
    PAD_SAME,
    PAD_SAME_LOWER
} pad_type;

static const window_axis unit_axis = {1, 1, 1, 1, 1, 0, 0};

static size_t reach_of(const window_axis *axis) {
    return (axis->taps - 1) * axis->dilation + 1;
}

/* From the first tap of the first output to the last of the last. */
static size_t extent_of(const window_axis *axis) {
    return (axis->out - 1) * axis->stride + reach_of(axis);
}

/* Fills in all but the sizes. */
static pad_type read_axes(op_context *op, size_t rank, const size_t *taps, window_axis *axes) {
    static const char *const names[] = {"valid", "custom", "same", "same_lower", NULL};
    pad_type type = (pad_type)op_choice(op, "pad_type", names);
    int64_t strides[WINDOW_AXES];
    int64_t dilations[WINDOW_AXES];
    int64_t pads[2 * WINDOW_AXES] = {0};
    op_integers_exactly(op, "strides", strides, rank);
    op_integers_exactly(op, "dilations", dilations, rank);
    if (type == PAD_CUSTOM)
        op_integers_exactly(op, "pad", pads, 2 * rank);
    for (size_t i = 0; i < rank; i++) {
        dilations[i] = op_has(op, "kernel_sizes") ? 1 : dilations[i]; /* Pools have none. */
        if (taps[i] < 1 || strides[i] < 1 || dilations[i] < 1)
            op_invalid(op, "kernel sizes, strides and dilations must be at least 1");
        if (pads[2 * i] < 0 || pads[2 * i + 1] < 0)
            op_unsupported(op, "its padding is negative");
        axes[i] = (window_axis){.taps = taps[i],
                                .stride = (size_t)strides[i],
                                .dilation = (size_t)dilations[i],
                                .before = (size_t)pads[2 * i],
                                .after = (size_t)pads[2 * i + 1]};
        if (reach_of(&axes[i]) > CPU_MAX_ELEMENTS)
            op_unsupported(op, "its kernel reaches over %zu elements", reach_of(&axes[i]));
    }
    return type;
}

static void pad_to_fit(window_axis *axis, pad_type type) {
    size_t total = extent_of(axis) > axis->in ? extent_of(axis) - axis->in : 0;
    axis->before = type == PAD_SAME ? total / 2 : total - total / 2;
    axis->after = total - axis->before;
}

/* Axes on which nothing happens move to the front, so that rows are as long as they can be. */
static cpu_window gather_axes(op_context *op, const window_axis *axes, size_t rank) {
    cpu_window window = {{unit_axis, unit_axis, unit_axis}};
    cpu_shape in = {0};
    cpu_shape out = {0};
    cpu_shape taps = {0};
    for (size_t i = rank, place = WINDOW_AXES; i-- > 0;) {
        window_axis axis = axes[i];
        axis.stride = axis.out > 1 ? axis.stride : 1;
        if (axis.in != 1 || axis.out != 1 || axis.taps != 1 || axis.before != 0)
            window.axes[--place] = axis;
        op_append_dim(op, &in, (int64_t)axis.in);
        op_append_dim(op, &out, (int64_t)axis.out);
        op_append_dim(op, &taps, (int64_t)axis.taps);
    }
    window.in_count = op_count(op, &in);
    window.out_count = op_count(op, &out);
    window.taps = op_count(op, &taps);
    return window;
}

static size_t count_outputs(op_context *op, const window_axis *axis, bool rounds_up) {
    size_t padded = axis->in + axis->before + axis->after + (rounds_up ? axis->stride - 1 : 0);
    if (padded < reach_of(axis) || axis->in == 0)
        op_invalid(op, "a kernel of size %zu does not fit an axis of size %zu and its padding",
                   reach_of(axis), axis->in);
    size_t last = (padded - reach_of(axis)) / axis->stride;
    bool starts_in_padding = last * axis->stride >= axis->in + axis->before;
    return rounds_up && starts_in_padding && axis->before + axis->after > 0 ? last : last + 1;
}

cpu_window op_window(op_context *op, const cpu_tensor *x, const size_t *taps, cpu_shape *shape) {
    size_t rank = x->shape.rank - 2;
    window_axis axes[WINDOW_AXES];
    pad_type type = read_axes(op, rank, taps, axes);
    bool rounds_up = op_flag(op, "ceil_mode");
    for (size_t i = 0; i < rank; i++) {
        axes[i].in = x->shape.dims[2 + i];
        if (type >= PAD_SAME && axes[i].in > 0) {
            axes[i].out = divide_up(axes[i].in, axes[i].stride);
            pad_to_fit(&axes[i], type);
        } else {
            axes[i].out = count_outputs(op, &axes[i], rounds_up);
        }
        op_append_dim(op, shape, (int64_t)axes[i].out);
    }
    return gather_axes(op, axes, rank);
}

cpu_window op_transposed_window(op_context *op, const cpu_tensor *x, const size_t *taps,
                                cpu_shape *shape) {
    size_t rank = x->shape.rank - 2;
    window_axis axes[WINDOW_AXES];
    pad_type type = read_axes(op, rank, taps, axes);
    int64_t given[CPU_MAX_RANK];
    op_integers_exactly(op, "output_shape", given, x->shape.rank);
    for (size_t i = 0; i < rank; i++) {
        window_axis *axis = &axes[i];
        axis->out = x->shape.dims[2 + i];
        if (axis->out == 0)
            op_invalid(op, "`x` has an empty spatial axis");
        int64_t size = (int64_t)extent_of(axis) - (int64_t)(axis->before + axis->after);
        size = type >= PAD_SAME ? (int64_t)(axis->out * axis->stride) : size;
        op_append_dim(op, shape, op_has(op, "output_shape") ? given[2 + i] : size);
        axis->in = shape->dims[shape->rank - 1];
        if (type >= PAD_SAME)
            pad_to_fit(axis, type);
    }
    return gather_axes(op, axes, rank);
}

/* Floats for each remainder in a padded row. */
static size_t phase_length(const window_axis *width) {
    return divide_up(extent_of(width), width->stride);
}

static size_t row_length(const cpu_window *window) {
    return phase_length(&window->axes[2]) * window->axes[2].stride;
}

size_t op_padded_count(op_context *op, const cpu_window *window) {
    cpu_shape shape = {
        3, {extent_of(&window->axes[0]), extent_of(&window->axes[1]), row_length(window)}};
    return op_count(op, &shape) + WINDOW_SLACK;
}

static void copy_strided(float *out, const float *in, size_t stride, size_t count) {
    if (stride == 1) {
        memcpy(out, in, count * sizeof *out);
    } else if (stride == 2) {
        vector_kernels()->windows->take_even(out, in, count);
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = in[i * stride];
    }
}

/* How many of an axis's inputs some window reaches. */
static size_t used_inputs(const window_axis *axis) {
    return extent_of(axis) > axis->before ? smaller(axis->in, extent_of(axis) - axis->before) : 0;
}

void window_pad(const cpu_window *window, float *padded, const float *plane, float padding) {
    const window_axis *depth = &window->axes[0];
    const window_axis *height = &window->axes[1];
    const window_axis *width = &window->axes[2];
    size_t phase = phase_length(width);
    size_t row = phase * width->stride;
    size_t layer = extent_of(height) * row;
    vector_kernels()->rows->fill((cpu_word *)padded, (cpu_word){padding},
                                 extent_of(depth) * layer + WINDOW_SLACK);
    size_t rows = used_inputs(height);
    for (size_t first = 0; first < smaller(width->stride, used_inputs(width)); first++) {
        size_t column = width->before + first;
        size_t count = divide_up(used_inputs(width) - first, width->stride);
        size_t start = column % width->stride * phase + column / width->stride;
        for (size_t z = 0; z < used_inputs(depth); z++) {
            for (size_t y = 0; y < rows; y++)
                copy_strided(
                    padded + (depth->before + z) * layer + (height->before + y) * row + start,
                    plane + (z * height->in + y) * width->in + first, width->stride, count);
        }
    }
}

window_walk window_walk_of(const cpu_window *window, size_t *offsets) {
    const window_axis *depth = &window->axes[0];
    const window_axis *height = &window->axes[1];
    const window_axis *width = &window->axes[2];
    size_t phase = phase_length(width);
    size_t row = phase * width->stride;
    for (size_t x = 0; x < width->taps; x++) {
        size_t column = x * width->dilation;
        offsets[x] = column % width->stride * phase + column / width->stride;
    }
    for (size_t line = 1; line < depth->taps * height->taps; line++) {
        size_t rows = line / height->taps * depth->dilation * extent_of(height) +
                      line % height->taps * height->dilation;
        for (size_t x = 0; x < width->taps; x++)
            offsets[line * width->taps + x] = rows * row + offsets[x];
    }
    return (window_walk){offsets, window->taps, height->out, height->stride * row, width->out};
}

size_t window_row_start(const cpu_window *window, size_t row) {
    const window_axis *height = &window->axes[1];
    size_t rows = row / height->out * window->axes[0].stride * extent_of(height) +
                  row % height->out * height->stride;
    return rows * row_length(window);
}

typedef struct {
    cpu_window window;
    window_combination how;
    size_t channels;   /* Of the output. */
    size_t multiplier; /* Output planes for each input plane. */
} plane_combination;

static void combine_planes(const kernel_call *call) {
    const plane_combination *p = call->parameters;
    const cpu_window *window = &p->window;
    const window_kernels *kernels = vector_kernels()->windows;
    window_walk walk = window_walk_of(window, call->scratch);
    float *padded = (float *)((size_t *)call->scratch + window->taps);
    for (size_t plane = call->first; plane < call->end; plane++) {
        const float *in = (const float *)call->inputs[0] + plane / p->multiplier * window->in_count;
        if (plane == call->first || plane % p->multiplier == 0)
            window_pad(window, padded, in, p->how == WINDOW_MAXIMUM ? -INFINITY : 0);
        for (size_t row = 0; row < window->axes[0].out * walk.rows; row += walk.rows) {
            float *out = (float *)call->outputs[0] + plane * window->out_count + row * walk.columns;
            const float *from = padded + window_row_start(window, row);
            if (p->how == WINDOW_WEIGH)
                kernels->weigh(out, from, &walk,
                               (const float *)call->inputs[1] + plane % p->channels * window->taps);
            else
                (p->how == WINDOW_SUM ? kernels->sum : kernels->maximum)(out, from, &walk);
        }
    }
}

void op_combine_planes(op_context *op, const cpu_window *window, window_combination how,
                       const cpu_tensor *x, const cpu_tensor *weights, const cpu_tensor *out) {
    if (out->count == 0)
        return;
    plane_combination p = {*window, how, out->shape.dims[1], out->shape.dims[1] / x->shape.dims[1]};
    size_t padded = op_padded_count(op, window);
    size_t planes = out->count / window->out_count;
    op_add_step(
        op, &(op_step){combine_planes, PARAMETERS(p), .inputs = {x, weights}, .outputs = {out},
                       .tasks = planes,
                       .cost = out->count * window->taps / 8 + planes * (padded / 4 + 50),
                       .scratch_bytes = window->taps * sizeof(size_t) + padded * sizeof(float)});
}
