/* Ops that read images at points that their inputs decide. Each works out the points, in pixels,
 * and one kernel reads them. */
#include <math.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/ops/images/grid.h"

typedef enum {
    EDGE_CONSTANT,
    EDGE_BORDER,
    EDGE_REFLECTION,
    EDGE_SYMMETRIC,
    EDGE_SHARP /* The constant, with no blending into the image. */
} edge_rule;

typedef struct {
    edge_rule edge;
    float padding;
    bool is_nearest;
    cpu_shape images;
    size_t points; /* In each output image. */
} sampler;

/* The two pixels around a point along one axis. One that is outside the image is -1. */
typedef struct {
    int64_t pixels[2];
    float weights[2];
} taps;

static int64_t find_pixel(edge_rule edge, int64_t pixel, int64_t size) {
    if (pixel >= 0 && pixel < size)
        return pixel;
    if (edge == EDGE_CONSTANT || edge == EDGE_SHARP)
        return -1;
    if (edge == EDGE_BORDER || size <= 1)
        return pixel < 0 ? 0 : size - 1;
    int64_t period = edge == EDGE_SYMMETRIC ? 2 * size : 2 * size - 2;
    pixel = (pixel % period + period) % period;
    return pixel < size ? pixel : period - pixel - (edge == EDGE_SYMMETRIC);
}

/* Halfway between two pixels, Core ML takes the one further from 0 for the nearest. */
static taps find_taps(const sampler *how, float point, size_t size) {
    if (isnan(point) || (how->edge == EDGE_SHARP && (point < 0 || point > (float)(size - 1))))
        return (taps){{-1, -1}, {1, 0}};
    float whole = how->is_nearest ? roundf(point) : floorf(point);
    float rest = how->is_nearest || isinf(point) ? 0 : point - whole;
    int64_t pixel = truncate_to_integer(whole);
    return (taps){{find_pixel(how->edge, pixel, (int64_t)size),
                   find_pixel(how->edge, pixel + 1, (int64_t)size)},
                  {1 - rest, rest}};
}

static float blend_taps(const sampler *how, const float *plane, const taps *y, const taps *x) {
    float sum = 0;
    for (size_t corner = 0; corner < 4; corner++) {
        int64_t row = y->pixels[corner / 2];
        int64_t column = x->pixels[corner % 2];
        float weight = y->weights[corner / 2] * x->weights[corner % 2];
        if (weight != 0)
            sum += weight * (row < 0 || column < 0
                                 ? how->padding
                                 : plane[row * (int64_t)how->images.dims[3] + column]);
    }
    return sum;
}

/* A task is one point, in all channels. */
static void sample(const kernel_call *call) {
    const sampler *how = call->parameters;
    const float *points = call->inputs[1];
    const uint32_t *sources = call->inputs[2];
    const size_t *dims = how->images.dims;
    size_t area = dims[2] * dims[3];
    for (size_t task = call->first; task < call->end; task++) {
        size_t image = task / how->points;
        const float *in = call->inputs[0];
        in += smaller(sources[image], dims[0] - 1) * dims[1] * area;
        float *out = (float *)call->outputs[0] + image * dims[1] * how->points + task % how->points;
        taps x = find_taps(how, points[2 * task], dims[3]);
        taps y = find_taps(how, points[2 * task + 1], dims[2]);
        for (size_t channel = 0; channel < dims[1]; channel++)
            out[channel * how->points] = blend_taps(how, in + channel * area, &y, &x);
    }
}

static const cpu_tensor *images(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_require_rank(op, "x", x, 4, 4);
    if (x->count == 0)
        op_invalid(op, "`x` is empty");
    return x;
}

/* The points are [n, height, width, 2], x first. `sources` says which image each of the n reads. */
static const cpu_tensor *add_sampling(op_context *op, sampler how, const cpu_tensor *x,
                                      const cpu_tensor *points, const cpu_tensor *sources) {
    const size_t *dims = points->shape.dims;
    cpu_shape shape = SHAPE(op, dims[0], x->shape.dims[1], dims[1], dims[2]);
    const cpu_tensor *out = op_tensor(op, x->dtype, &shape);
    how.images = x->shape;
    how.points = dims[1] * dims[2];
    op_add_step(op, &(op_step){sample, PARAMETERS(how), .inputs = {x, points, sources},
                               .outputs = {out}, .tasks = points->count / 2,
                               .cost = 5 * (out->count + points->count)});
    return out;
}

static const cpu_tensor *pair(op_context *op, float x, float y) {
    return op_literal(op, MIL_FP32, &(cpu_shape){1, {2}}, (cpu_word[]){{x}, {y}});
}

static const cpu_tensor *in_pixels(op_context *op, const cpu_tensor *points, const cpu_tensor *x) {
    enum {
        PIXELS,
        FROM_MINUS_ONE
    };
    static const char *const modes[] = {"unnormalized", "normalized_minus_one_to_one",
                                        "normalized_zero_to_one", NULL};
    size_t mode = op_choice(op, "coordinates_mode", modes);
    if (mode == PIXELS)
        return points;
    if (mode == FROM_MINUS_ONE)
        points = op_apply_number(op, MAP_MULTIPLY, op_apply_number(op, MAP_ADD, points, 1), 0.5);
    bool aligns = op_flag(op, "align_corners");
    const cpu_tensor *spans =
        pair(op, (float)(x->shape.dims[3] - aligns), (float)(x->shape.dims[2] - aligns));
    points = op_apply(op, MAP_MULTIPLY, points, spans);
    return aligns ? points : op_apply_number(op, MAP_SUBTRACT, points, 0.5);
}

static void resample(op_context *op, const cpu_tensor *x, const cpu_tensor *points) {
    static const char *const edges[] = {"constant", "border", "reflection", "symmetric", NULL};
    static const char *const kinds[] = {"bilinear", "nearest", NULL};
    sampler how = {(edge_rule)op_choice(op, "padding_mode", edges), op_number(op, "padding_value"),
                   op_choice(op, "sampling_mode", kinds) == 1};
    points = in_pixels(op, points, x);
    op_result(op, add_sampling(op, how, x, points, op_counting(op, x->shape.dims[0])));
}

static void plan_resample(op_context *op) {
    const cpu_tensor *x = images(op);
    const cpu_tensor *points = op_cast(op, op_input(op, "coordinates"), MIL_FP32);
    op_require_rank(op, "coordinates", points, 4, 4);
    cpu_shape shape = SHAPE(op, x->shape.dims[0], points->shape.dims[1], points->shape.dims[2], 2);
    op_require_shape(op, "coordinates", points, &shape);
    resample(op, x, points);
}

/* From -1 to 1 along one axis of four. */
static const cpu_tensor *ramp(op_context *op, size_t size, size_t axis) {
    cpu_shape shape = {4, {1, 1, 1, 1}};
    shape.dims[axis] = size;
    const cpu_tensor *steps = op_reshape(op, op_cast(op, op_counting(op, size), MIL_FP32), &shape);
    steps = op_apply_number(op, MAP_SUBTRACT, steps, (double)(size - 1) / 2);
    return op_apply_number(op, MAP_DIVIDE, steps, (double)larger(size - 1, 1) / 2);
}

static void plan_affine(op_context *op) {
    const cpu_tensor *x = images(op);
    const cpu_tensor *matrix = op_cast(op, op_floats(op, "transform_matrix"), MIL_FP32);
    if (!op_flag(op, "align_corners"))
        op_unsupported(op, "`align_corners` is false");
    size_t count = matrix->count == 6 ? 1 : x->shape.dims[0];
    cpu_shape shape = SHAPE(op, count, 6);
    op_require_shape(op, "transform_matrix", matrix, &shape);
    matrix = op_shaped(op, matrix, SHAPE(op, count, 1, 1, 6));
    size_t height = op_positive(op, "output_height");
    size_t width = op_positive(op, "output_width");
    const cpu_tensor *ramps[] = {ramp(op, width, 2), ramp(op, height, 1)};
    const cpu_tensor *points = op_slice(op, matrix, 3, 2, 2, 3);
    for (size_t i = 0; i < 2; i++)
        points = op_map(op, map_of(MAP_MULTIPLY_ADD), MIL_FP32, op_slice(op, matrix, 3, i, 2, 3),
                        ramps[i], points);
    shape = SHAPE(op, x->shape.dims[0], height, width, 2);
    resample(op, x, op_broadcast(op, points, &shape));
}

typedef struct {
    grid_mode mode;
    bool is_width_first;
    bool is_centred; /* A box is a centre and a size, and not two corners. */
    size_t sizes[2]; /* These two are for x, then y. */
    float scales[2];
} box_grid;

static float point_in_box(const box_grid *grid, const float *box, size_t axis, size_t index) {
    size_t first = grid->is_width_first ? axis : 1 - axis;
    float a = box[first] * grid->scales[axis];
    float b = box[first + 2] * grid->scales[axis];
    double start = grid->is_centred ? a - b / 2 : a;
    double span = grid->is_centred ? b : b - start;
    return (float)(start +
                   copysign(grid_point(grid->mode, fabs(span), index, grid->sizes[axis]), span));
}

static void lay_boxes(const kernel_call *call) {
    const box_grid *grid = call->parameters;
    float *points = call->outputs[0];
    for (size_t task = call->first; task < call->end; task++) {
        size_t row = task / grid->sizes[0];
        const float *box = (const float *)call->inputs[0] + row / grid->sizes[1] * 4;
        points[2 * task] = point_in_box(grid, box, 0, task % grid->sizes[0]);
        points[2 * task + 1] = point_in_box(grid, box, 1, row % grid->sizes[1]);
    }
}

/* The boxes are [n, 4]. */
static const cpu_tensor *crop_boxes(op_context *op, const cpu_tensor *x, const cpu_tensor *boxes,
                                    const cpu_tensor *sources) {
    static const char *const layouts[] = {"CORNERS_HEIGHT_FIRST", "CORNERS_WIDTH_FIRST",
                                          "CENTER_SIZE_HEIGHT_FIRST", "CENTER_SIZE_WIDTH_FIRST",
                                          NULL};
    size_t layout = op_choice(op, "box_coordinate_mode", layouts);
    box_grid grid = {op_grid_mode(op), layout % 2 == 1, layout / 2 == 1};
    if (grid.mode == GRID_UNALIGN_CORNERS)
        op_unsupported(op, "Core ML's UNALIGN_CORNERS does not follow its description here");
    bool is_normalised = op_flag(op, "normalized_coordinates");
    for (size_t axis = 0; axis < 2; axis++) {
        grid.sizes[axis] = op_positive(op, axis ? "target_height" : "target_width");
        grid.scales[axis] = op_number(op, "spatial_scale") *
                            (is_normalised ? (float)(x->shape.dims[3 - axis] - 1) : 1);
    }
    cpu_shape shape = SHAPE(op, boxes->shape.dims[0], grid.sizes[1], grid.sizes[0], 2);
    const cpu_tensor *points = op_tensor(op, MIL_FP32, &shape);
    op_add_step(op, &(op_step){lay_boxes, PARAMETERS(grid), .inputs = {boxes}, .outputs = {points},
                               .tasks = points->count / 2, .cost = 10 * points->count});
    sources = op_resolve(op, sources, x->shape.dims[0], "a box names an image that is not there");
    sampler how = {op_opset(op) >= 16 ? EDGE_SHARP : EDGE_BORDER, op_number(op, "pad_value")};
    return add_sampling(op, how, x, points, sources);
}

/* Before ios17 a box starts with its image's index, or else applies to every image. */
static const cpu_tensor *crop_regions(op_context *op, const cpu_tensor *x) {
    const cpu_tensor *regions = op_cast(op, op_floats(op, "roi"), MIL_FP32);
    op_require_rank(op, "roi", regions, 5, 5);
    size_t count = regions->shape.dims[0];
    size_t numbers = regions->shape.dims[2] == 5 ? 5 : 4;
    cpu_shape shape = SHAPE(op, count, 1, numbers, 1, 1);
    op_require_shape(op, "roi", regions, &shape);
    regions = op_shaped(op, regions, SHAPE(op, count, numbers));
    cpu_shape crops = SHAPE(op, count, numbers == 5 ? 1 : x->shape.dims[0]);
    const cpu_tensor *sources = numbers == 5
                                    ? op_cast(op, op_slice(op, regions, 1, 0, 1, 1), MIL_INT32)
                                    : op_broadcast(op, op_counting(op, crops.dims[1]), &crops);
    const cpu_tensor *boxes = op_slice(op, regions, 1, numbers - 4, 4, 1);
    const cpu_tensor *y = crop_boxes(op, x, op_stretch(op, boxes, 0, crops.dims[1]), sources);
    op_append_dims(op, &crops, &y->shape, 1, 4);
    return op_reshape(op, y, &crops);
}

static void plan_crop_resize(op_context *op) {
    const cpu_tensor *x = images(op);
    if (op_has(op, "roi")) {
        op_result(op, crop_regions(op, x));
        return;
    }
    const cpu_tensor *boxes = op_cast(op, op_input(op, "boxes"), MIL_FP32);
    cpu_shape shape = SHAPE(op, boxes->count / 4, 4);
    op_require_shape(op, "boxes", boxes, &shape);
    shape.rank = 1;
    const cpu_tensor *sources =
        op_has(op, "box_indices") ? op_indices(op, "box_indices") : op_counting(op, shape.dims[0]);
    op_require_shape(op, "box_indices", sources, &shape);
    op_result(op, crop_boxes(op, x, boxes, sources));
}

const op_row sampling_ops[] = {
    {"resample", plan_resample},
    {"affine", plan_affine},
    {"crop_resize", plan_crop_resize},
    {0},
};
