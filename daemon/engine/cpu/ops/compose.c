#include "daemon/engine/cpu/ops/compose.h"

#include <math.h>

const cpu_tensor *op_input_as(op_context *op, const char *name, const cpu_tensor *like) {
    const cpu_tensor *x = op_input(op, name);
    if (x->dtype != like->dtype)
        op_invalid(op, "`%s` is %s, but must be %s; cast it", name, mil_dtype_name(x->dtype),
                   mil_dtype_name(like->dtype));
    return x;
}

const cpu_tensor *op_value(op_context *op, const char *name, mil_dtype dtype) {
    const cpu_tensor *x = op_optional(op, name);
    if (!x)
        return op_scalar(op, dtype, op_default(op, name));
    if (x->count != 1)
        op_invalid(op, "`%s` has %zu elements, but needs 1", name, x->count);
    return op_cast(op, op_shaped(op, x, (cpu_shape){0}), dtype);
}

size_t op_positive(op_context *op, const char *name) {
    int64_t integer = op_integer(op, name);
    if (integer < 1)
        op_invalid(op, "`%s` is %lld, but must be at least 1", name, (long long)integer);
    return (size_t)integer;
}

void op_sizes(op_context *op, const char *name, size_t *out, size_t count) {
    const cpu_tensor *x = op_indices(op, name);
    if (x->count != count)
        op_invalid(op, "`%s` has %zu elements, but needs %zu", name, x->count, count);
    const cpu_word *words = op_constant(op, name, x);
    for (size_t i = 0; i < count; i++) {
        if (words[i].integer < 0)
            op_invalid(op, "`%s` holds %d, but cannot be negative", name, words[i].integer);
        out[i] = (size_t)words[i].integer;
    }
}

mil_dtype op_dtype_choice(op_context *op, const char *name, mil_dtype first, mil_dtype second) {
    const char *const names[] = {mil_dtype_name(first), mil_dtype_name(second), NULL};
    return op_choice(op, name, names) ? second : first;
}

cpu_shape op_shape_of(op_context *op, const size_t *dims, size_t rank) {
    cpu_shape shape = {0};
    for (size_t axis = 0; axis < rank; axis++)
        op_append_dim(op, &shape, (int64_t)dims[axis]);
    op_count(op, &shape);
    return shape;
}

void op_append_dims(op_context *op, cpu_shape *shape, const cpu_shape *from, size_t first,
                    size_t end) {
    for (size_t axis = first; axis < end; axis++)
        op_append_dim(op, shape, (int64_t)from->dims[axis]);
}

cpu_shape op_resize_axis(op_context *op, const cpu_shape *shape, size_t axis, int64_t size) {
    cpu_shape resized = {0};
    for (size_t i = 0; i < shape->rank; i++)
        op_append_dim(op, &resized, i == axis ? size : (int64_t)shape->dims[i]);
    op_count(op, &resized);
    return resized;
}

size_t op_rounded_size(op_context *op, size_t axis, double exact, double rounded) {
    const double half_precision = 0x1p-10;
    const mil_operation *operation = op_operation(op);
    const mil_type *type = operation->output_count ? &operation->outputs[0]->type : NULL;
    double declared = type && axis < type->rank ? (double)type->shape[axis] : MIL_UNKNOWN;
    if (declared == round(exact) && fabs(exact - declared) < exact * half_precision)
        return (size_t)declared;
    return rounded > 0 ? (size_t)rounded : 0;
}

axis_split split_at(const cpu_shape *shape, size_t axis) {
    return (axis_split){shape_span(shape, 0, axis), shape->dims[axis],
                        shape_span(shape, axis + 1, shape->rank)};
}

const cpu_tensor *op_shaped(op_context *op, const cpu_tensor *x, cpu_shape shape) {
    return op_reshape(op, x, &shape);
}

const cpu_tensor *op_broadcast(op_context *op, const cpu_tensor *x, const cpu_shape *shape) {
    cpu_view view = op_broadcast_view(op, &x->shape, shape);
    return op_view(op, x, &view);
}

const cpu_tensor *op_zeros(op_context *op, mil_dtype dtype, const cpu_shape *shape) {
    return op_broadcast(op, op_scalar(op, dtype, 0), shape);
}

static void count_up(const kernel_call *call) {
    int32_t *out = call->outputs[0];
    for (size_t i = call->first; i < call->end; i++)
        out[i] = (int32_t)i;
}

const cpu_tensor *op_counting(op_context *op, size_t count) {
    cpu_shape shape = SHAPE(op, count);
    const cpu_tensor *out = op_tensor(op, MIL_INT32, &shape);
    op_add_step(op, &(op_step){count_up, .outputs = {out}, .tasks = count});
    return out;
}

const cpu_tensor *op_places(op_context *op, const cpu_tensor *like, size_t axis) {
    return op_along_axis(op, op_counting(op, like->shape.dims[axis]), like, axis);
}

const cpu_tensor *op_slice(op_context *op, const cpu_tensor *x, size_t axis, size_t start,
                           size_t count, ptrdiff_t stride) {
    cpu_view view = view_dense(&x->shape);
    view.offset = (ptrdiff_t)start * view.strides[axis];
    view.strides[axis] *= stride;
    view.shape.dims[axis] = count;
    return op_view(op, x, &view);
}

const cpu_tensor *op_stretch(op_context *op, const cpu_tensor *x, size_t axis, size_t times) {
    axis_split split = split_at(&x->shape, axis);
    cpu_shape shape = op_resize_axis(op, &x->shape, axis, (int64_t)(split.size * times));
    cpu_view view = {SHAPE(op, split.outer * split.size, times, split.inner),
                     {(ptrdiff_t)split.inner, 0, 1}};
    return op_reshape(op, op_view(op, x, &view), &shape);
}

const cpu_tensor *op_swap_axes(op_context *op, const cpu_tensor *x, size_t first, size_t second) {
    size_t order[CPU_MAX_RANK];
    for (size_t axis = 0; axis < CPU_MAX_RANK; axis++)
        order[axis] = axis;
    order[first] = second;
    order[second] = first;
    return op_transpose(op, x, order);
}

const cpu_tensor *op_apply_number(op_context *op, map_id id, const cpu_tensor *a, double b) {
    return op_apply(op, id, a, op_scalar(op, a->dtype, b));
}

const cpu_tensor *op_compare(op_context *op, map_id id, const cpu_tensor *a, const cpu_tensor *b) {
    return op_map(op, map_of(id), MIL_BOOL, a, b, NULL);
}

const cpu_tensor *op_select(op_context *op, const cpu_tensor *condition, const cpu_tensor *a,
                            const cpu_tensor *b) {
    return op_map(op, map_of(MAP_SELECT), a->dtype, condition, a, b);
}
