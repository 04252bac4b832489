/* Ops that trade an image's pixels for channels or batches. Each cuts the axes n, c, h, w into six,
 * transposes those and joins them again. */
#include "daemon/engine/cpu/ops/compose.h"

typedef struct {
    const char *argument;  /* The side of a block. */
    bool is_channel_first; /* A channel's block is adjacent, as in PyTorch. */
} block_layout;

static const cpu_tensor *image(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    op_require_rank(op, "x", x, 4, 4);
    return x;
}

static size_t divide_axis(op_context *op, const cpu_tensor *x, size_t axis, size_t divisor) {
    if (divisor == 0 || x->shape.dims[axis] % divisor != 0)
        op_invalid(op, "axis %zu of shape %s is no multiple of %zu", axis,
                   shape_text(&x->shape).text, divisor);
    return x->shape.dims[axis] / divisor;
}

static const cpu_tensor *shuffle(op_context *op, const cpu_tensor *x, cpu_shape cut,
                                 const size_t *order, cpu_shape joined) {
    return op_reshape(op, op_transpose(op, op_reshape(op, x, &cut), order), &joined);
}

static void plan_to_pixels(op_context *op) {
    const block_layout *layout = op_detail(op);
    const cpu_tensor *x = image(op);
    const size_t *dims = x->shape.dims;
    size_t side = op_positive(op, layout->argument);
    size_t channels = divide_axis(op, x, 1, side * side);
    cpu_shape joined = SHAPE(op, dims[0], channels, dims[2] * side, dims[3] * side);
    if (layout->is_channel_first)
        x = shuffle(op, x, SHAPE(op, dims[0], channels, side, side, dims[2], dims[3]),
                    (size_t[]){0, 1, 4, 2, 5, 3}, joined);
    else
        x = shuffle(op, x, SHAPE(op, dims[0], side, side, channels, dims[2], dims[3]),
                    (size_t[]){0, 3, 4, 1, 5, 2}, joined);
    op_result(op, x);
}

static void plan_to_channels(op_context *op) {
    static const size_t orders[][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    const block_layout *layout = op_detail(op);
    const cpu_tensor *x = image(op);
    const size_t *dims = x->shape.dims;
    size_t side = op_positive(op, layout->argument);
    size_t height = divide_axis(op, x, 2, side);
    size_t width = divide_axis(op, x, 3, side);
    cpu_shape cut = SHAPE(op, dims[0], dims[1], height, side, width, side);
    op_result(op, shuffle(op, x, cut, orders[layout->is_channel_first],
                          SHAPE(op, dims[0], dims[1] * side * side, height, width)));
}

static void plan_space_to_batch(op_context *op) {
    const cpu_tensor *x = image(op);
    size_t block[2];
    size_t amounts[8] = {0};
    op_sizes(op, "block_shape", block, 2);
    op_sizes(op, "paddings", amounts + 4, 4);
    x = op_pad(op, x, amounts, op_scalar(op, x->dtype, 0));
    const size_t *dims = x->shape.dims;
    size_t height = divide_axis(op, x, 2, block[0]);
    size_t width = divide_axis(op, x, 3, block[1]);
    cpu_shape cut = SHAPE(op, dims[0], dims[1], height, block[0], width, block[1]);
    op_result(op, shuffle(op, x, cut, (size_t[]){3, 5, 0, 1, 2, 4},
                          SHAPE(op, dims[0] * block[0] * block[1], dims[1], height, width)));
}

/* Takes off the top, bottom, left and right. */
static const cpu_tensor *crop(op_context *op, const cpu_tensor *x, const size_t *amounts) {
    cpu_view view = view_dense(&x->shape);
    for (size_t axis = x->shape.rank - 2; axis < x->shape.rank; axis++, amounts += 2) {
        int64_t size = (int64_t)x->shape.dims[axis] - (int64_t)(amounts[0] + amounts[1]);
        view.shape = op_resize_axis(op, &view.shape, axis, size);
        view.offset += (ptrdiff_t)amounts[0] * view.strides[axis];
    }
    return op_view(op, x, &view);
}

static void plan_batch_to_space(op_context *op) {
    const cpu_tensor *x = image(op);
    const size_t *dims = x->shape.dims;
    size_t block[2];
    size_t amounts[4];
    op_sizes(op, "block_shape", block, 2);
    op_sizes(op, "crops", amounts, 4);
    size_t batch = divide_axis(op, x, 0, block[0] * block[1]);
    cpu_shape cut = SHAPE(op, block[0], block[1], batch, dims[1], dims[2], dims[3]);
    x = shuffle(op, x, cut, (size_t[]){2, 3, 4, 0, 5, 1},
                SHAPE(op, batch, dims[1], dims[2] * block[0], dims[3] * block[1]));
    op_result(op, crop(op, x, amounts));
}

static void plan_crop(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    op_require_rank(op, "x", x, 3, CPU_MAX_RANK);
    size_t amounts[4];
    op_sizes(op, "crop_height", amounts, 2);
    op_sizes(op, "crop_width", amounts + 2, 2);
    op_result(op, crop(op, x, amounts));
}

#define LAYOUT(...) .only_moves = true, .detail = (&(const block_layout){__VA_ARGS__})

const op_row shuffling_ops[] = {
    {"depth_to_space", plan_to_pixels, LAYOUT("block_size", false)},
    {"pixel_shuffle", plan_to_pixels, LAYOUT("upscale_factor", true)},
    {"space_to_depth", plan_to_channels, LAYOUT("block_size", false)},
    {"pixel_unshuffle", plan_to_channels, LAYOUT("downscale_factor", true)},
    {"space_to_batch", plan_space_to_batch, .only_moves = true},
    {"batch_to_space", plan_batch_to_space, .only_moves = true},
    {"crop", plan_crop, .only_moves = true},
    {0},
};
