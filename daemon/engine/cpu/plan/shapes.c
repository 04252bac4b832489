/* Checks and combines shapes. */
#include <stdio.h>

#include "daemon/engine/cpu/plan/graph.h"

shape_words shape_text(const cpu_shape *shape) {
    shape_words words = {"["};
    size_t length = 1;
    for (size_t axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(words.text + length, sizeof words.text - length, "%s%zu",
                                   axis ? ", " : "", shape->dims[axis]);
    words.text[length] = ']';
    return words;
}

void op_require_rank(op_context *op, const char *name, const cpu_tensor *x, size_t least,
                     size_t most) {
    if (x->shape.rank >= least && x->shape.rank <= most)
        return;
    if (least == most)
        op_invalid(op, "`%s` has rank %zu, but needs rank %zu", name, x->shape.rank, least);
    op_invalid(op, "`%s` has rank %zu, but needs rank %zu to %zu", name, x->shape.rank, least,
               most);
}

void op_require_shape(op_context *op, const char *name, const cpu_tensor *x,
                      const cpu_shape *shape) {
    if (!shape_equal(&x->shape, shape))
        op_invalid(op, "`%s` has shape %s, but needs shape %s", name, shape_text(&x->shape).text,
                   shape_text(shape).text);
}

void op_append_dim(op_context *op, cpu_shape *shape, int64_t size) {
    if (size < 0)
        op_invalid(op, "axis %zu would have size %lld", shape->rank, (long long)size);
    if (shape->rank == CPU_MAX_RANK)
        op_unsupported(op, "a tensor would have more than %d axes", CPU_MAX_RANK);
    if ((size_t)size > CPU_MAX_ELEMENTS)
        op_unsupported(op, "an axis of size %lld is past the limit of %zu elements",
                       (long long)size, CPU_MAX_ELEMENTS);
    shape->dims[shape->rank++] = (size_t)size;
}

cpu_shape op_shape_of_type(op_context *op, const mil_type *type) {
    cpu_shape shape = {0};
    for (size_t axis = 0; axis < type->rank; axis++)
        op_append_dim(op, &shape, type->shape[axis]);
    return shape;
}

cpu_shape op_declared_shape(op_context *op, size_t result) {
    if (result >= op->operation->output_count)
        op_invalid(op, "it has more results than the %zu declared", op->operation->output_count);
    const mil_variable *variable = op->operation->outputs[result];
    if (!mil_type_is_fixed(&variable->type)) {
        op->operation->needs_values = true;
        op_unsupported(op, "the shape of `%s` depends on the values of the inputs", variable->name);
    }
    return op_shape_of_type(op, &variable->type);
}

/* The size of an axis, counting from the last; 1 for those that the shape lacks. */
static size_t size_from_end(const cpu_shape *shape, size_t distance) {
    return distance < shape->rank ? shape->dims[shape->rank - 1 - distance] : 1;
}

cpu_shape op_broadcast_shape(op_context *op, const cpu_shape *first, const cpu_shape *second) {
    cpu_shape shape = {.rank = larger(first->rank, second->rank)};
    for (size_t distance = 0; distance < shape.rank; distance++) {
        size_t a = size_from_end(first, distance);
        size_t b = size_from_end(second, distance);
        if (a != b && a != 1 && b != 1)
            op_invalid(op, "shapes %s and %s do not broadcast", shape_text(first).text,
                       shape_text(second).text);
        shape.dims[shape.rank - 1 - distance] = a == 1 ? b : a;
    }
    return shape;
}

cpu_view op_broadcast_view(op_context *op, const cpu_shape *from, const cpu_shape *to) {
    cpu_shape both = op_broadcast_shape(op, from, to);
    if (!shape_equal(&both, to))
        op_invalid(op, "shape %s does not broadcast to %s", shape_text(from).text,
                   shape_text(to).text);
    cpu_view dense = view_dense(from);
    cpu_view view = {.shape = *to};
    for (size_t axis = 0; axis < from->rank; axis++)
        view.strides[to->rank - from->rank + axis] = from->dims[axis] > 1 ? dense.strides[axis] : 0;
    return view;
}

const cpu_tensor *op_along_axis(op_context *op, const cpu_tensor *vector, const cpu_tensor *like,
                                size_t axis) {
    if (vector->count != 1 && vector->count != like->shape.dims[axis])
        op_invalid(op, "%zu values do not fit axis %zu of shape %s", vector->count, axis,
                   shape_text(&like->shape).text);
    cpu_shape shape = {1, {vector->count}};
    while (shape.rank < like->shape.rank - axis)
        op_append_dim(op, &shape, 1);
    return op_reshape(op, vector, &shape);
}

const cpu_tensor *op_transpose(op_context *op, const cpu_tensor *x, const size_t *order) {
    cpu_view from;
    const cpu_tensor *source = op_source(op, x, &from);
    cpu_view view = from;
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        view.shape.dims[axis] = from.shape.dims[order[axis]];
        view.strides[axis] = from.strides[order[axis]];
    }
    return op_view(op, source, &view);
}
