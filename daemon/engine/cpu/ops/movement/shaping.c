/* Ops that add, drop, repeat or regroup axes. Each is a reshape or a view. */
#include "daemon/engine/cpu/ops/compose.h"

static void plan_expand_dims(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t rank = x->shape.rank + op_input(op, "axes")->count;
    if (rank > CPU_MAX_RANK)
        op_unsupported(op, "its result would have more than %d axes", CPU_MAX_RANK);
    unsigned axes = op_axes(op, "axes", rank);
    cpu_shape shape = {.rank = rank};
    for (size_t axis = 0, next = 0; axis < rank; axis++)
        shape.dims[axis] = axes >> axis & 1 ? 1 : x->shape.dims[next++];
    op_result(op, op_reshape(op, x, &shape));
}

/* A listed axis whose size is not 1 stays, as in PyTorch. */
static void plan_squeeze(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    unsigned axes = op_axes(op, "axes", x->shape.rank);
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        if (x->shape.dims[axis] != 1)
            axes &= ~(1U << axis);
    }
    op_result(op, op_shaped(op, x, shape_without(&x->shape, axes)));
}

/* Where a Python slice of `size` items would begin or end. */
static size_t slice_bound(int64_t bound, size_t size) {
    bound += bound < 0 ? (int64_t)size : 0;
    return bound < 0 ? 0 : smaller((size_t)bound, size);
}

static void plan_flatten2d(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    const cpu_shape *shape = &x->shape;
    size_t axis = slice_bound(op_integer(op, "axis"), shape->rank);
    size_t rows = shape_span(shape, 0, axis);
    op_result(op, op_shaped(op, x, SHAPE(op, rows, shape_span(shape, axis, shape->rank))));
}

/* A variadic argument of exactly `count` constant integers or bools. */
static const int32_t *scalars(op_context *op, const char *name, size_t count) {
    size_t given = 0;
    const cpu_tensor *const *items = op_inputs(op, name, &given);
    int32_t *integers = op_allocate(op, given, sizeof *integers);
    for (size_t i = 0; i < given; i++) {
        if (given != count || items[i]->count != 1 || tensor_is_float(items[i]))
            op_invalid(op, "`%s` needs one integer or bool for each of `ref_tensors`", name);
        integers[i] = op_constant(op, name, items[i])->integer;
    }
    return integers;
}

static void plan_reshape_like(op_context *op) {
    size_t count = 0;
    const cpu_tensor *const *references = op_inputs(op, "ref_tensors", &count);
    const int32_t *begins = scalars(op, "begins", count);
    const int32_t *ends = scalars(op, "ends", count);
    const int32_t *end_masks = scalars(op, "end_masks", count);
    cpu_shape shape = {0};
    for (size_t i = 0; i < count; i++) {
        const cpu_shape *from = &references[i]->shape;
        size_t end = end_masks[i] ? from->rank : slice_bound(ends[i], from->rank);
        op_append_dims(op, &shape, from, slice_bound(begins[i], from->rank), end);
    }
    op_result(op, op_reshape(op, op_input(op, "x"), &shape));
}

/* One axis at a time, since a view of all at once would need twice the rank. */
static void plan_tile(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t times[CPU_MAX_RANK];
    op_sizes(op, "reps", times, x->shape.rank);
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        if (times[axis] == 0)
            op_invalid(op,
                       "`reps` is 0 for axis %zu, but must be at least 1. If it comes from a -1 in "
                       "PyTorch's expand(), write the size there and convert again",
                       axis);
    }
    for (size_t axis = x->shape.rank; axis-- > 0;) {
        axis_split split = split_at(&x->shape, axis);
        cpu_shape shape = op_resize_axis(op, &x->shape, axis, (int64_t)(split.size * times[axis]));
        x = op_shaped(op, x, SHAPE(op, split.outer, split.size * split.inner));
        x = op_reshape(op, op_stretch(op, x, 0, times[axis]), &shape);
    }
    op_result(op, x);
}

static void plan_reverse(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    unsigned axes = op_axes(op, "axes", x->shape.rank);
    cpu_view view = view_dense(&x->shape);
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        if (axes >> axis & 1) {
            view.offset += ((ptrdiff_t)x->shape.dims[axis] - 1) * view.strides[axis];
            view.strides[axis] *= -1;
        }
    }
    op_result(op, op_view(op, x, &view));
}

static void plan_sliding_windows(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = op_axis(op, "axis", x->shape.rank);
    size_t size = op_positive(op, "size");
    size_t stride = op_positive(op, "stride");
    axis_split split = split_at(&x->shape, axis);
    if (size > split.size)
        op_invalid(op, "`size` is %zu, but the axis has only %zu elements", size, split.size);
    size_t windows = (split.size - size) / stride + 1;
    ptrdiff_t inner = (ptrdiff_t)split.inner;
    cpu_view view = {SHAPE(op, split.outer, windows, size, split.inner),
                     {(ptrdiff_t)split.size * inner, (ptrdiff_t)stride * inner, inner, 1}};
    cpu_shape shape = {0};
    op_append_dims(op, &shape, &x->shape, 0, axis);
    op_append_dims(op, &shape, &view.shape, 1, 3);
    op_append_dims(op, &shape, &x->shape, axis + 1, x->shape.rank);
    op_result(op, op_reshape(op, op_view(op, x, &view), &shape));
}

const op_row shaping_ops[] = {
    {"expand_dims", plan_expand_dims, .only_moves = true},
    {"squeeze", plan_squeeze, .only_moves = true},
    {"flatten2d", plan_flatten2d, .only_moves = true},
    {"reshape_like", plan_reshape_like, .only_moves = true},
    {"tile", plan_tile, .only_moves = true},
    {"reverse", plan_reverse, .only_moves = true},
    {"sliding_windows", plan_sliding_windows, .only_moves = true},
    {0},
};
