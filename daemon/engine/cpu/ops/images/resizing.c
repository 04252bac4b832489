/* Ops that resize whole images, one axis at a time: by a gather, or a blend of two. */
#include <math.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/ops/images/grid.h"

grid_mode op_grid_mode(op_context *op) {
    static const char *const modes[] = {"DEFAULT",        "STRICT_ALIGN_CORNERS", "ALIGN_CORNERS",
                                        "OFFSET_CORNERS", "UNALIGN_CORNERS",      NULL};
    return (grid_mode)op_choice(op, "sampling_mode", modes);
}

static double unclamped_point(grid_mode mode, double span, double index, double count) {
    switch (mode) {
    case GRID_DEFAULT:
        return index * (span + 1) / count;
    case GRID_OFFSET_CORNERS:
        return (index + 0.5) * fmax(span, 1) / count;
    case GRID_UNALIGN_CORNERS:
        return (index + 0.5) * (span + 1) / count - 0.5;
    default:
        if (count > 1)
            return index * span / (count - 1);
        return mode == GRID_ALIGN_CORNERS ? span / 2 : 0;
    }
}

double grid_point(grid_mode mode, double span, size_t index, size_t count) {
    return fmin(fmax(unclamped_point(mode, span, (double)index, (double)count), 0), span);
}

/* Nearest neighbours use two modes: the pixel under each new pixel's corner, or under its centre.
 */
typedef struct {
    grid_mode mode;
    bool is_linear;
} interpolation;

typedef struct {
    interpolation how;
    size_t from;
    size_t to;
} axis_grid;

/* Gives the pixels before and after each sample, and the weight of the one after. */
static void lay_grid(const kernel_call *call) {
    const axis_grid *grid = call->parameters;
    bool is_centred = !grid->how.is_linear && grid->how.mode == GRID_UNALIGN_CORNERS;
    for (size_t i = call->first; i < call->end; i++) {
        double point = grid_point(grid->how.mode, (double)grid->from - 1, i, grid->to);
        size_t before = is_centred ? (2 * i + 1) * grid->from / (2 * grid->to) : (size_t)point;
        ((int32_t *)call->outputs[0])[i] = (int32_t)before;
        ((int32_t *)call->outputs[1])[i] = (int32_t)ceil(point);
        ((float *)call->outputs[2])[i] = (float)(point - floor(point));
    }
}

/* A pixel that is hit exactly is kept as it is, even if it is infinite. */
static void blend(size_t count, void *out, const void *const *in) {
    const float *before = in[0];
    const float *after = in[1];
    const float *weights = in[2];
    for (size_t i = 0; i < count; i++) {
        float mixed = before[i] * (1 - weights[i]) + after[i] * weights[i];
        ((float *)out)[i] = before[i] == after[i] ? before[i] : mixed;
    }
}

static const cpu_tensor *resize_axis(op_context *op, const cpu_tensor *x, size_t axis, size_t size,
                                     interpolation how) {
    axis_grid grid = {how, x->shape.dims[axis], size};
    if (grid.from == size && how.mode != GRID_OFFSET_CORNERS)
        return x;
    if (grid.from == 0)
        op_invalid(op, "axis %zu is empty, and cannot be resized", axis);
    cpu_shape shape = SHAPE(op, size);
    const cpu_tensor *before = op_tensor(op, MIL_INT32, &shape);
    const cpu_tensor *after = op_tensor(op, MIL_INT32, &shape);
    const cpu_tensor *weights = op_tensor(op, MIL_FP32, &shape);
    op_add_step(op, &(op_step){lay_grid, PARAMETERS(grid), .outputs = {before, after, weights},
                               .tasks = size});
    const cpu_tensor *y = op_gather(op, x, before, axis);
    if (!how.is_linear)
        return y;
    return op_map(op, blend, x->dtype, y, op_gather(op, x, after, axis),
                  op_along_axis(op, weights, y, axis));
}

static const cpu_tensor *images(op_context *op, interpolation how) {
    const cpu_tensor *x = how.is_linear ? op_floats(op, "x") : op_input(op, "x");
    op_require_rank(op, "x", x, 3, CPU_MAX_RANK);
    return x;
}

/* The width goes first, since it is the slower and images mostly grow. */
static void resize_images(op_context *op, size_t height, size_t width, interpolation how) {
    const cpu_tensor *x = images(op, how);
    x = resize_axis(op, x, x->shape.rank - 1, width, how);
    op_result(op, resize_axis(op, x, x->shape.rank - 2, height, how));
}

static size_t scaled_size(op_context *op, const char *name, const cpu_shape *shape, size_t axis) {
    double scaled = (double)shape->dims[axis] * op_number(op, name);
    if (!(scaled >= 0 && scaled <= (double)CPU_MAX_ELEMENTS))
        op_invalid(op, "`%s` would give an axis of size %g", name, scaled);
    return op_rounded_size(op, axis, scaled, floor(scaled));
}

static void upsample(op_context *op, interpolation how) {
    const cpu_shape *shape = &images(op, how)->shape;
    size_t height = scaled_size(op, "scale_factor_height", shape, shape->rank - 2);
    size_t width = scaled_size(op, "scale_factor_width", shape, shape->rank - 1);
    resize_images(op, height, width, how);
}

static void resize_to_target(op_context *op, interpolation how) {
    size_t height = op_positive(op, "target_size_height");
    resize_images(op, height, op_positive(op, "target_size_width"), how);
}

static void plan_upsample_nearest(op_context *op) {
    upsample(op, (interpolation){GRID_DEFAULT, false});
}

static void plan_upsample_bilinear(op_context *op) {
    bool aligns = op_flag(op, "align_corners");
    bool is_centred =
        op_has(op, "half_pixel_centers") ? op_flag(op, "half_pixel_centers") : !aligns;
    if (aligns && is_centred)
        op_invalid(op, "`align_corners` and `half_pixel_centers` cannot both be true");
    grid_mode unaligned = is_centred ? GRID_UNALIGN_CORNERS : GRID_DEFAULT;
    upsample(op, (interpolation){aligns ? GRID_STRICT_ALIGN_CORNERS : unaligned, true});
}

static void plan_resize_nearest(op_context *op) {
    resize_to_target(op, (interpolation){GRID_UNALIGN_CORNERS, false});
}

static void plan_resize_bilinear(op_context *op) {
    resize_to_target(op, (interpolation){op_grid_mode(op), true});
}

static interpolation resize_interpolation(op_context *op) {
    static const char *const kinds[] = {"LINEAR", "NEAREST_NEIGHBOR", NULL};
    grid_mode mode = op_grid_mode(op);
    if (op_choice(op, "interpolation_mode", kinds) == 0)
        return (interpolation){mode, true};
    if (mode != GRID_DEFAULT && mode != GRID_UNALIGN_CORNERS)
        op_unsupported(op, "MIL does not say which neighbour is nearest in this `sampling_mode`");
    return (interpolation){GRID_UNALIGN_CORNERS, false};
}

static void plan_resize(op_context *op) {
    interpolation how = resize_interpolation(op);
    const cpu_tensor *x = how.is_linear ? op_floats(op, "x") : op_input(op, "x");
    size_t sizes[CPU_MAX_RANK];
    size_t count = smaller(op_input(op, "shape")->count, x->shape.rank);
    op_sizes(op, "shape", sizes, count);
    size_t resized = 0;
    op_sizes(op, "resized_dims", &resized, 1);
    if (resized > count)
        op_invalid(op, "`resized_dims` is %zu, but `shape` has %zu elements", resized, count);
    for (size_t back = 1; back <= resized; back++) {
        if (sizes[count - back] != 0)
            x = resize_axis(op, x, x->shape.rank - back, sizes[count - back], how);
    }
    op_result(op, x);
}

const op_row resizing_ops[] = {
    {"upsample_nearest_neighbor", plan_upsample_nearest, .only_moves = true},
    {"upsample_bilinear", plan_upsample_bilinear},
    {"resize_nearest_neighbor", plan_resize_nearest, .only_moves = true},
    {"resize_bilinear", plan_resize_bilinear},
    {"resize", plan_resize},
    {0},
};
