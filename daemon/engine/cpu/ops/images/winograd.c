/* 3x3 convolution by Winograd's minimal filtering. Tiles of the input, and the weights, are taken
 * to 16 or 36 points, at each of which the convolution is one matrix product over the channels.
 * That is 4/9 or 1/4 of the multiplications, for 16/9 or 4 times the weights. */
#include "daemon/engine/cpu/kernels/gemm.h"
#include "daemon/engine/cpu/ops/images/window.h"

enum {
    BAND_PIXELS = 1024, /* In one task of a transform, so that they stay in the cache. */
    POINTS_PER_NANOSECOND = 2,
    MAX_POINT_COUNT = 1 << 26 /* Past this, the points take too much memory. */
};

typedef struct {
    cpu_window window;
    winograd_band image; /* Its tiles, and the strides of the points. */
    size_t channels;
    size_t band_rows; /* Of tiles. */
    size_t bands;
} transform;

typedef struct {
    winograd_band band;
    size_t top;         /* Its first row of outputs. */
    size_t first_plane; /* Counting across images. */
    size_t first_point;
} transform_task;

/* Tasks go by band before channel, so that a thread's points are adjacent. */
static transform_task task_at(const transform *t, size_t index) {
    size_t groups = t->channels / WINOGRAD_CHANNELS;
    size_t channel = index % groups * WINOGRAD_CHANNELS;
    size_t first_row = index / groups % t->bands * t->band_rows;
    size_t image = index / groups / t->bands;
    size_t first_tile = (image * t->image.tile_rows + first_row) * t->image.tile_columns;
    transform_task task = {t->image, first_row * t->image.tile, image * t->channels + channel,
                           first_tile * t->image.tile_stride + channel};
    task.band.tile_rows = smaller(t->band_rows, t->image.tile_rows - first_row);
    return task;
}

static void transform_in(const kernel_call *call) {
    const transform *t = call->parameters;
    const window_axis *height = &t->window.axes[1];
    const window_axis *width = &t->window.axes[2];
    for (size_t index = call->first; index < call->end; index++) {
        transform_task task = task_at(t, index);
        size_t bottom = task.top + task.band.tile_rows * task.band.tile + 2;
        size_t first_row = larger(task.top, height->before) - height->before;
        task.band.top = first_row + height->before - task.top;
        task.band.left = width->before;
        task.band.height = smaller(bottom - height->before, height->in) - first_row;
        task.band.width = width->in;
        const float *in = call->inputs[0];
        vector_kernels()->rows->transpose(
            call->scratch, WINOGRAD_CHANNELS,
            in + task.first_plane * t->window.in_count + first_row * width->in,
            (ptrdiff_t)t->window.in_count, WINOGRAD_CHANNELS, task.band.height * width->in);
        vector_kernels()->windows->winograd_in((float *)call->outputs[0] + task.first_point,
                                               call->scratch, &task.band);
    }
}

static void transform_out(const kernel_call *call) {
    const transform *t = call->parameters;
    for (size_t index = call->first; index < call->end; index++) {
        transform_task task = task_at(t, index);
        task.band.height =
            smaller(task.band.tile_rows * task.band.tile, t->window.axes[1].out - task.top);
        task.band.width = t->window.axes[2].out;
        vector_kernels()->windows->winograd_out(
            call->scratch, (const float *)call->inputs[0] + task.first_point, &task.band);
        float *out = call->outputs[0];
        vector_kernels()->rows->transpose(out + task.first_plane * t->window.out_count +
                                              task.top * task.band.width,
                                          t->window.out_count, call->scratch, WINOGRAD_CHANNELS,
                                          task.band.height * task.band.width, WINOGRAD_CHANNELS);
    }
}

/* `points` is [point, tile, channel], and the other tensor is an image batch. */
static void add_transform(op_context *op, const cpu_window *window, size_t tile, bool is_inward,
                          const cpu_tensor *points, const cpu_tensor *images) {
    transform t = {.window = *window, .channels = points->shape.dims[2]};
    t.image = (winograd_band){.tile = tile,
                              .tile_rows = divide_up(window->axes[1].out, tile),
                              .tile_columns = divide_up(window->axes[2].out, tile),
                              .tile_stride = t.channels,
                              .point_stride = shape_span(&points->shape, 1, 3)};
    size_t width = t.image.tile_columns * tile + 2;
    size_t bands = divide_up(t.image.tile_rows * tile * width, BAND_PIXELS);
    t.band_rows = divide_up(t.image.tile_rows, bands);
    t.bands = divide_up(t.image.tile_rows, t.band_rows);
    size_t pixels = (t.band_rows * tile + 2) * width;
    op_add_step(
        op, &(op_step){is_inward ? transform_in : transform_out, PARAMETERS(t),
                       .inputs = {is_inward ? images : points},
                       .outputs = {is_inward ? points : images},
                       .tasks = images->shape.dims[0] * t.bands * t.channels / WINOGRAD_CHANNELS,
                       .cost = points->count / POINTS_PER_NANOSECOND,
                       .scratch_bytes = pixels * WINOGRAD_CHANNELS * sizeof(float)});
}

/* Returns [point, in channel, out channel]. */
static const cpu_tensor *transform_weight(op_context *op, const cpu_tensor *weight, size_t tile) {
    static const double small[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    static const double large[6][3] = {
        {1 / 4.0, 0, 0},
        {-1 / 6.0, -1 / 6.0, -1 / 6.0},
        {-1 / 6.0, 1 / 6.0, -1 / 6.0},
        {1 / 24.0, 1 / 12.0, 1 / 6.0},
        {1 / 24.0, -1 / 12.0, 1 / 6.0},
        {0, 0, 1},
    };
    const double(*along)[3] = tile == 2 ? small : large;
    size_t side = tile + 2;
    cpu_word both[6 * 6 * 9];
    for (size_t point = 0; point < side * side; point++) {
        for (size_t tap = 0; tap < 9; tap++)
            both[point * 9 + tap].number =
                (float)(along[point / side][tap / 3] * along[point % side][tap % 3]);
    }
    const size_t *dims = weight->shape.dims;
    const cpu_tensor *matrix = op_literal(op, MIL_FP32, &(cpu_shape){2, {side * side, 9}}, both);
    const cpu_tensor *taps = op_reshape(op, weight, &(cpu_shape){2, {dims[0] * dims[1], 9}});
    const cpu_tensor *points = op_matmul(op, matrix, false, taps, true);
    points = op_reshape(op, points, &(cpu_shape){3, {side * side, dims[0], dims[1]}});
    return op_transpose(op, points, (const size_t[]){0, 2, 1});
}

static size_t count_tiles(const cpu_window *window, size_t batch, size_t tile) {
    return batch * divide_up(window->axes[1].out, tile) * divide_up(window->axes[2].out, tile);
}

/* Returns 0 if unfolding is cheaper than either tile. */
static size_t choose_tile(const cpu_window *window, size_t batch, size_t in, size_t out) {
    size_t best = 0;
    uint64_t least = batch * gemm_cost(out, window->out_count, in * window->taps);
    for (size_t tile = 2; tile <= 4; tile += 2) {
        size_t points = (tile + 2) * (tile + 2);
        size_t tiles = count_tiles(window, batch, tile);
        if (larger(tiles * (in + out), in * out) > MAX_POINT_COUNT / points)
            continue;
        uint64_t cost =
            points * (gemm_cost(tiles, out, in) + tiles * (in + out) / POINTS_PER_NANOSECOND);
        best = cost < least ? tile : best;
        least = cost < least ? cost : least;
    }
    return best;
}

static bool suits(const window_axis *axis) {
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1 && axis->before <= 1 &&
           axis->after <= 1 && axis->out + 2 == axis->in + axis->before + axis->after;
}

const cpu_tensor *op_winograd(op_context *op, const cpu_window *window, const cpu_tensor *x,
                              const cpu_tensor *weight, const cpu_shape *shape) {
    size_t in = x->shape.dims[1];
    size_t out = shape->dims[1];
    if (x->shape.rank != 4 || !suits(&window->axes[1]) || !suits(&window->axes[2]) ||
        !tensor_is_constant(weight) || in % WINOGRAD_CHANNELS || out % WINOGRAD_CHANNELS)
        return NULL;
    size_t tile = choose_tile(window, shape->dims[0], in, out);
    if (!tile)
        return NULL;
    cpu_shape at_points = {
        3, {(tile + 2) * (tile + 2), count_tiles(window, shape->dims[0], tile), in}};
    const cpu_tensor *points = op_tensor(op, MIL_FP32, &at_points);
    add_transform(op, window, tile, true, points, x);
    points = op_matmul(op, points, false, transform_weight(op, weight, tile), false);
    const cpu_tensor *result = op_tensor(op, x->dtype, shape);
    add_transform(op, window, tile, false, points, result);
    return result;
}
