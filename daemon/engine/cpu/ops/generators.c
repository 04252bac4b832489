/* Ops whose results follow from shapes and places: fills, ranges and masks. */
#include <math.h>

#include "daemon/engine/cpu/ops/compose.h"

static void plan_shape(op_context *op) {
    const cpu_shape *shape = &op_input(op, "x")->shape;
    cpu_word words[CPU_MAX_RANK];
    for (size_t axis = 0; axis < shape->rank; axis++)
        words[axis].integer = (int32_t)shape->dims[axis];
    op_result(op, op_literal(op, MIL_INT32, &(cpu_shape){1, {shape->rank}}, words));
}

static void fill(op_context *op, const cpu_shape *shape) {
    mil_dtype dtype = op_has(op, "value") ? op_input(op, "value")->dtype : MIL_FP32;
    op_result(op, op_broadcast(op, op_value(op, "value", dtype), shape));
}

static void plan_fill(op_context *op) {
    int64_t sizes[CPU_MAX_RANK];
    size_t rank = op_integers(op, "shape", sizes, CPU_MAX_RANK);
    cpu_shape shape = {0};
    for (size_t axis = 0; axis < rank; axis++)
        op_append_dim(op, &shape, sizes[axis]);
    fill(op, &shape);
}

static void plan_fill_like(op_context *op) {
    fill(op, &op_input(op, "ref_tensor")->shape);
}

static double exact_number(op_context *op, const char *name) {
    if (tensor_is_float(op_input(op, name)))
        return op_number(op, name);
    return (double)op_integer(op, name);
}

static size_t range_length(op_context *op) {
    double steps = (exact_number(op, "end") - exact_number(op, "start")) / exact_number(op, "step");
    if (!(steps <= (double)CPU_MAX_ELEMENTS) || isinf(steps))
        op_invalid(op, "the range does not end, or has over %zu elements", CPU_MAX_ELEMENTS);
    return op_rounded_size(op, 0, steps, ceil(steps));
}

static void plan_range_1d(op_context *op) {
    mil_dtype dtype = op_input(op, "start")->dtype;
    bool is_float = mil_dtype_is_float(dtype);
    const cpu_tensor *y = op_counting(op, range_length(op));
    y = op_retype(op, is_float ? op_cast(op, y, MIL_FP32) : y, dtype);
    y = op_apply(op, is_float ? MAP_MULTIPLY : MAP_INTEGER_MULTIPLY, y,
                 op_value(op, "step", dtype));
    op_result(op,
              op_apply(op, is_float ? MAP_ADD : MAP_INTEGER_ADD, y, op_value(op, "start", dtype)));
}

static void plan_one_hot(op_context *op) {
    const cpu_tensor *indices = op_indices(op, "indices");
    size_t axis = op_axis(op, "axis", indices->shape.rank + 1);
    size_t size = op_positive(op, "one_hot_vector_size");
    cpu_shape shape = {0};
    op_append_dims(op, &shape, &indices->shape, 0, axis);
    op_append_dim(op, &shape, (int64_t)size);
    op_append_dims(op, &shape, &indices->shape, axis, indices->shape.rank);
    axis_split split = split_at(&shape, axis);
    op_count(op, &shape);
    const cpu_tensor *is_hot = op_compare(
        op, MAP_INTEGER_EQUAL, op_shaped(op, indices, SHAPE(op, split.outer, 1, split.inner)),
        op_shaped(op, op_counting(op, size), SHAPE(op, size, 1)));
    mil_dtype dtype = op_has(op, "on_value") ? op_input(op, "on_value")->dtype : MIL_INT32;
    const cpu_tensor *on = op_value(op, "on_value", dtype);
    const cpu_tensor *off = op_value(op, "off_value", dtype);
    op_result(op, op_reshape(op, op_select(op, is_hot, on, off), &shape));
}

/* Zeroes the elements where `near` exceeds `far` by more than the argument, unless it is negative.
 */
static const cpu_tensor *cut_corner(op_context *op, const cpu_tensor *x, const char *name,
                                    const cpu_tensor *near, const cpu_tensor *far) {
    int64_t width = op_integer(op, name);
    if (width < 0)
        return x;
    near = op_apply_number(op, MAP_INTEGER_SUBTRACT, near, (double)width);
    const cpu_tensor *is_kept = op_compare(op, MAP_INTEGER_LESS_EQUAL, near, far);
    return op_select(op, is_kept, x, op_scalar(op, x->dtype, 0));
}

static void plan_band_part(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    op_require_rank(op, "x", x, 2, CPU_MAX_RANK);
    const cpu_tensor *rows = op_places(op, x, x->shape.rank - 2);
    const cpu_tensor *columns = op_places(op, x, x->shape.rank - 1);
    x = cut_corner(op, x, "lower", rows, columns);
    op_result(op, cut_corner(op, x, "upper", columns, rows));
}

const op_row generator_ops[] = {
    {"shape", plan_shape},
    {"fill", plan_fill, .only_moves = true},
    {"fill_like", plan_fill_like, .only_moves = true},
    {"range_1d", plan_range_1d},
    {"one_hot", plan_one_hot, .only_moves = true},
    {"band_part", plan_band_part, .only_moves = true},
    {0},
};
