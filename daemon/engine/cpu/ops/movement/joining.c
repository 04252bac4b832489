/* Ops that put tensors side by side: concat, stack and pad. */
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"

/* Each row of the result is a row of each part in turn. */
typedef struct {
    size_t count;
    const size_t *widths;
    size_t total_width;
} joining;

static void join_rows(const kernel_call *call) {
    const joining *how = call->parameters;
    cpu_word *out = (cpu_word *)call->outputs[0] + call->first * how->total_width;
    for (size_t row = call->first; row < call->end; row++) {
        for (size_t part = 0; part < how->count; part++) {
            size_t width = how->widths[part];
            const cpu_word *in = (const cpu_word *)call->inputs[part] + row * width;
            if (width == 1)
                *out = *in;
            else
                memcpy(out, in, width * sizeof *out);
            out += width;
        }
    }
}

static const cpu_tensor *join(op_context *op, const cpu_tensor *const *parts, size_t count,
                              const cpu_shape *shape, size_t rows) {
    const cpu_tensor **kept = op_allocate(op, count, sizeof *kept);
    size_t *widths = op_allocate(op, count, sizeof *widths);
    joining how = {.widths = widths};
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->count == 0)
            continue;
        kept[how.count] = parts[i];
        widths[how.count] = parts[i]->count / rows;
        how.total_width += widths[how.count++];
    }
    if (how.count == 1)
        return op_reshape(op, kept[0], shape);
    const cpu_tensor *out = op_tensor(op, parts[0]->dtype, shape);
    op_add_step(op, &(op_step){join_rows, PARAMETERS(how), .many_inputs = kept,
                               .many_input_count = how.count, .outputs = {out}, .tasks = rows,
                               .cost = out->count / 4 + rows * how.count});
    return out;
}

/* They may differ along `free_axis`, if they have it. */
static void require_alike(op_context *op, const cpu_tensor *const *parts, size_t count,
                          size_t free_axis) {
    for (size_t i = 1; i < count; i++) {
        cpu_shape shape = parts[i]->shape;
        if (free_axis < shape.rank)
            shape.dims[free_axis] = parts[0]->shape.dims[free_axis];
        if (!shape_equal(&shape, &parts[0]->shape))
            op_invalid(op, "shapes %s and %s do not join", shape_text(&parts[0]->shape).text,
                       shape_text(&parts[i]->shape).text);
        if (parts[i]->dtype != parts[0]->dtype)
            op_invalid(op, "it joins %s and %s; cast one of them", mil_dtype_name(parts[0]->dtype),
                       mil_dtype_name(parts[i]->dtype));
    }
}

const cpu_tensor *op_concat(op_context *op, const cpu_tensor *const *parts, size_t count,
                            size_t axis) {
    require_alike(op, parts, count, axis);
    int64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += (int64_t)parts[i]->shape.dims[axis];
    cpu_shape shape = op_resize_axis(op, &parts[0]->shape, axis, size);
    return join(op, parts, count, &shape, shape_span(&shape, 0, axis));
}

static const cpu_tensor *stack(op_context *op, const cpu_tensor *const *parts, size_t count,
                               size_t axis) {
    require_alike(op, parts, count, CPU_MAX_RANK);
    const cpu_shape *part = &parts[0]->shape;
    cpu_shape shape = {0};
    op_append_dims(op, &shape, part, 0, axis);
    op_append_dim(op, &shape, (int64_t)count);
    op_append_dims(op, &shape, part, axis, part->rank);
    return join(op, parts, count, &shape, shape_span(part, 0, axis));
}

static void plan_stack(op_context *op) {
    size_t count = 0;
    const cpu_tensor *const *parts = op_inputs(op, "values", &count);
    op_result(op, stack(op, parts, count, op_axis(op, "axis", parts[0]->shape.rank + 1)));
}

static void plan_concat(op_context *op) {
    size_t count = 0;
    const cpu_tensor *const *parts = op_inputs(op, "values", &count);
    const cpu_shape *part = &parts[0]->shape;
    size_t axis = op_axis(op, "axis", larger(part->rank, 1));
    if (part->rank == 0)
        op_result(op, stack(op, parts, count, 0));
    else if (op_flag(op, "interleave"))
        op_result(op,
                  op_shaped(op, stack(op, parts, count, axis + 1),
                            op_resize_axis(op, part, axis, (int64_t)(part->dims[axis] * count))));
    else
        op_result(op, op_concat(op, parts, count, axis));
}

const cpu_tensor *op_pad(op_context *op, const cpu_tensor *x, const size_t *amounts,
                         const cpu_tensor *value) {
    cpu_shape shape = {0};
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        op_append_dim(op, &shape,
                      (int64_t)(amounts[2 * axis] + x->shape.dims[axis] + amounts[2 * axis + 1]));
    if (op_count(op, &shape) == x->count)
        return op_reshape(op, x, &shape);
    cpu_view view = view_dense(&shape);
    view.shape = x->shape;
    for (size_t axis = 0; axis < shape.rank; axis++)
        view.offset += (ptrdiff_t)amounts[2 * axis] * view.strides[axis];
    return op_overwrite(op, value, &shape, &view, NULL, x);
}

/* Pads one axis with x's own elements: mirrored about those at the edges, or copies of those. */
static const cpu_tensor *extend(op_context *op, const cpu_tensor *x, size_t axis, size_t before,
                                size_t after, bool reflects) {
    if (before == 0 && after == 0)
        return x;
    size_t size = x->shape.dims[axis];
    if (size <= (reflects ? larger(before, after) : 0))
        op_unsupported(op, "axis %zu has %zu elements, too few to pad it by %zu in this mode", axis,
                       size, larger(before, after));
    ptrdiff_t stride = reflects ? -1 : 0;
    const cpu_tensor *parts[] = {op_slice(op, x, axis, reflects ? before : 0, before, stride), x,
                                 op_slice(op, x, axis, size - 1 - reflects, after, stride)};
    return op_concat(op, parts, 3, axis);
}

static void plan_pad(op_context *op) {
    enum {
        CONSTANT,
        REFLECT
    };
    static const char *const modes[] = {"constant", "reflect", "replicate", NULL};
    const cpu_tensor *x = op_input(op, "x");
    size_t rank = x->shape.rank;
    size_t count = op_input(op, "pad")->count;
    if (count % 2 != 0 || count > 2 * rank)
        op_invalid(op, "`pad` has %zu elements, but needs a pair for each of at most %zu axes",
                   count, rank);
    size_t amounts[2 * CPU_MAX_RANK] = {0};
    op_sizes(op, "pad", amounts + 2 * rank - count, count);
    size_t mode = op_choice(op, "mode", modes);
    if (mode == CONSTANT)
        x = op_pad(op, x, amounts, op_value(op, "constant_val", x->dtype));
    for (size_t axis = rank; mode != CONSTANT && axis-- > 0;)
        x = extend(op, x, axis, amounts[2 * axis], amounts[2 * axis + 1], mode == REFLECT);
    op_result(op, x);
}

const op_row joining_ops[] = {
    {"concat", plan_concat, .only_moves = true},
    {"stack", plan_stack, .only_moves = true},
    {"pad", plan_pad, .only_moves = true},
    {0},
};
