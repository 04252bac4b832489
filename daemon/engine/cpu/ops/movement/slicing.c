/* Ops that read or write a box of a tensor. Its size is always fixed, but its place may come from
 * the inputs, as in a cache of keys and values; an eval in which it does not fit then fails. */
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/kernels/vector.h"
#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/plan/patches.h"

/* All that is known of a slice along one axis without `begin` and `end`. */
typedef struct {
    int64_t size;
    int64_t stride;
    bool omits_begin;
    bool omits_end;
    bool is_squeezed;
    int64_t count; /* Of the elements taken. */
} axis_rule;

typedef struct {
    size_t rank;
    bool is_by_size; /* `end` holds counts. */
    axis_rule axes[CPU_MAX_RANK];
} slice_rule;

typedef struct {
    int64_t start;
    int64_t count; /* Negative if it is outside the tensor. */
} axis_range;

static int64_t clamp_bound(const axis_rule *axis, int64_t bound) {
    int64_t lowest = axis->stride < 0 ? -1 : 0;
    bound += bound < 0 ? axis->size : 0;
    return bound < lowest ? lowest : bound > axis->size + lowest ? axis->size + lowest : bound;
}

static axis_range range_by_size(int64_t size, int64_t begin, int64_t count) {
    begin += begin < 0 ? size : 0;
    count = count == -1 ? size - begin : count;
    return (axis_range){begin, begin >= 0 && begin + count <= size ? count : -1};
}

static axis_range find_range(const slice_rule *rule, size_t index, int64_t begin, int64_t end) {
    const axis_rule *axis = &rule->axes[index];
    if (rule->is_by_size)
        return range_by_size(axis->size, begin, end);
    if (axis->is_squeezed)
        return range_by_size(axis->size, axis->omits_begin ? 0 : begin, 1);
    int64_t sign = axis->stride < 0 ? -1 : 1;
    int64_t far_end = sign * (axis->size + 1);
    int64_t start = clamp_bound(axis, axis->omits_begin ? -far_end : begin);
    int64_t distance = (clamp_bound(axis, axis->omits_end ? far_end : end) - start) * sign;
    return (axis_range){start, distance > 0 ? (distance - 1) / (axis->stride * sign) + 1 : 0};
}

/* Gives the offset of the slice's first element, and whether it has the planned shape. */
static void locate_slice(const kernel_call *call) {
    const slice_rule *rule = call->parameters;
    const int32_t *begin = call->inputs[0];
    const int32_t *end = call->inputs[1];
    int64_t offset = 0;
    bool fits = true;
    for (size_t axis = 0; axis < rule->rank && fits; axis++) {
        axis_range range = find_range(rule, axis, begin[axis], end[axis]);
        fits = range.count == rule->axes[axis].count;
        offset = offset * rule->axes[axis].size + (range.count > 0 ? range.start : 0);
    }
    *(int32_t *)call->outputs[0] = (int32_t)offset;
    *(int32_t *)call->outputs[1] = fits;
}

typedef struct {
    cpu_view view;
    cpu_shape shape;          /* Without the squeezed axes. */
    const cpu_tensor *offset; /* NULL if the view's own is all. */
    cpu_box box;
    bool is_strided; /* So it is not that box. */
} planned_slice;

static const cpu_tensor *bounds(op_context *op, const char *name, size_t rank) {
    const cpu_tensor *x = op_indices(op, name);
    if (x->count != rank)
        op_invalid(op, "`%s` has %zu elements, but needs %zu", name, x->count, rank);
    return x;
}

static slice_rule read_rule(op_context *op, const cpu_shape *shape, bool is_by_size) {
    int64_t strides[CPU_MAX_RANK];
    int64_t masks[3][CPU_MAX_RANK];
    op_integers_exactly(op, "stride", strides, shape->rank);
    op_integers_exactly(op, "begin_mask", masks[0], shape->rank);
    op_integers_exactly(op, "end_mask", masks[1], shape->rank);
    op_integers_exactly(op, "squeeze_mask", masks[2], shape->rank);
    slice_rule rule = {shape->rank, is_by_size};
    for (size_t axis = 0; axis < shape->rank; axis++) {
        strides[axis] = is_by_size ? 1 : strides[axis];
        if (strides[axis] == 0 && !masks[2][axis])
            op_invalid(op, "`stride` cannot be 0");
        rule.axes[axis] = (axis_rule){(int64_t)shape->dims[axis], strides[axis], masks[0][axis],
                                      masks[1][axis], masks[2][axis]};
    }
    return rule;
}

/* The counts of the rule must be set. */
static planned_slice lay_out(op_context *op, const cpu_tensor *x, const slice_rule *rule) {
    planned_slice slice = {.view = view_dense(&x->shape)};
    for (size_t index = 0; index < rule->rank; index++) {
        const axis_rule *axis = &rule->axes[index];
        if (axis->count < 0 ||
            (axis->count > 0 && (axis->count - 1) * llabs(axis->stride) >= axis->size))
            op_invalid(op, "the slice does not fit axis %zu of shape %s", index,
                       shape_text(&x->shape).text);
        slice.view.shape.dims[index] = (size_t)axis->count;
        slice.view.strides[index] *= axis->stride;
        slice.is_strided |= axis->count > 1 && axis->stride != 1;
        if (!axis->is_squeezed)
            op_append_dim(op, &slice.shape, axis->count);
    }
    slice.box.shape = slice.view.shape;
    return slice;
}

static planned_slice fixed_slice(op_context *op, const cpu_tensor *x, slice_rule *rule,
                                 const cpu_word *begin, const cpu_word *end) {
    cpu_view dense = view_dense(&x->shape);
    ptrdiff_t offset = 0;
    size_t starts[CPU_MAX_RANK] = {0};
    for (size_t axis = 0; axis < rule->rank; axis++) {
        axis_range range = find_range(rule, axis, begin[axis].integer, end[axis].integer);
        rule->axes[axis].count = range.count;
        starts[axis] = range.count > 0 ? (size_t)range.start : 0;
        offset += (ptrdiff_t)starts[axis] * dense.strides[axis];
    }
    planned_slice slice = lay_out(op, x, rule);
    slice.view.offset = offset;
    memcpy(slice.box.starts, starts, sizeof starts);
    return slice;
}

static planned_slice moving_slice(op_context *op, const cpu_tensor *x, slice_rule *rule,
                                  const cpu_shape *shape, const char *end_name) {
    size_t next = 0;
    for (size_t axis = 0; axis < rule->rank; axis++)
        rule->axes[axis].count = rule->axes[axis].is_squeezed ? 1 : (int64_t)shape->dims[next++];
    if (next != shape->rank)
        op_invalid(op, "the slice has rank %zu, and cannot have shape %s", next,
                   shape_text(shape).text);
    planned_slice slice = lay_out(op, x, rule);
    slice.offset = op_tensor(op, MIL_INT32, &(cpu_shape){0});
    const cpu_tensor *fits = op_tensor(op, MIL_BOOL, &(cpu_shape){0});
    op_add_step(op, &(op_step){locate_slice, PARAMETERS(*rule),
                               .inputs = {op_input(op, "begin"), op_input(op, end_name)},
                               .outputs = {slice.offset, fits}});
    op_guard(op, fits, "`begin` puts the slice outside the tensor, or gives it another shape");
    return slice;
}

/* The shape of a slice that moves, if its arguments alone fix it; else the declared one. */
static cpu_shape moving_shape(op_context *op, const slice_rule *rule) {
    bool is_fixed = rule->is_by_size && tensor_is_constant(op_input(op, "size"));
    const cpu_word *sizes = is_fixed ? op_constant(op, "size", op_input(op, "size")) : NULL;
    cpu_shape shape = {0};
    for (size_t index = 0; index < rule->rank; index++) {
        const axis_rule *axis = &rule->axes[index];
        if (sizes && sizes[index].integer != -1)
            op_append_dim(op, &shape, sizes[index].integer);
        else if (axis->omits_begin && axis->omits_end && !axis->is_squeezed)
            op_append_dim(op, &shape, find_range(rule, index, 0, 0).count);
        else if (!axis->is_squeezed)
            return op_declared_shape(op, 0);
    }
    return shape;
}

/* `update` is what will be written there, or NULL. */
static planned_slice plan_slice(op_context *op, const cpu_tensor *x, const cpu_tensor *update) {
    const char *end_name = op_detail(op);
    slice_rule rule = read_rule(op, &x->shape, strcmp(end_name, "size") == 0);
    const cpu_tensor *begin = bounds(op, "begin", rule.rank);
    const cpu_tensor *end = bounds(op, end_name, rule.rank);
    if (tensor_is_constant(begin) && tensor_is_constant(end))
        return fixed_slice(op, x, &rule, op_constant(op, "begin", begin),
                           op_constant(op, end_name, end));
    cpu_shape shape = update ? update->shape : moving_shape(op, &rule);
    return moving_slice(op, x, &rule, &shape, end_name);
}

static void read_moving(const kernel_call *call) {
    const cpu_view *view = call->parameters;
    const cpu_word *in = (const cpu_word *)call->inputs[0] + *(const int32_t *)call->inputs[1];
    size_t count = shape_count(&view->shape);
    const cpu_word *found = view_read(view, in, 0, count, call->outputs[0]);
    if (found != call->outputs[0])
        memcpy(call->outputs[0], found, count * sizeof *found);
}

static void plan_read(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    planned_slice slice = plan_slice(op, x, NULL);
    const cpu_tensor *found =
        slice.is_strided ? NULL : op_read_patched(op, x, &slice.box, slice.offset);
    if (found || !slice.offset) {
        op_result(op, op_reshape(op, found ? found : op_view(op, x, &slice.view), &slice.shape));
        return;
    }
    const cpu_tensor *out = op_tensor(op, x->dtype, &slice.shape);
    cpu_view view = view_collapse(&slice.view);
    op_add_step(op, &(op_step){read_moving, PARAMETERS(view), .inputs = {x, slice.offset},
                               .outputs = {out}, .cost = out->count});
    op_result(op, out);
}

typedef struct {
    cpu_view view; /* Collapsed. */
    size_t count;
    size_t update_count;
    bool has_scalar_base;
} overwriting;

static void overwrite(const kernel_call *call) {
    const overwriting *how = call->parameters;
    const cpu_word *base = call->inputs[0];
    const cpu_word *update = call->inputs[1];
    const int32_t *offset = call->inputs[2];
    cpu_word *out = call->outputs[0];
    if (how->has_scalar_base)
        vector_kernels()->rows->fill(out, *base, how->count);
    else if (out != base)
        memcpy(out, base, how->count * sizeof *out);
    size_t width = how->view.shape.dims[how->view.shape.rank - 1];
    ptrdiff_t stride = how->view.strides[how->view.shape.rank - 1];
    for (size_t done = 0; done < how->update_count; done += width) {
        cpu_word *row = out + (offset ? *offset : 0) + view_locate(&how->view, done);
        if (stride == 1)
            memcpy(row, update + done, width * sizeof *row);
        for (size_t i = 0; stride != 1 && i < width; i++)
            row[(ptrdiff_t)i * stride] = update[done + i];
    }
}

const cpu_tensor *op_overwrite(op_context *op, const cpu_tensor *base, const cpu_shape *shape,
                               const cpu_view *view, const cpu_tensor *offset,
                               const cpu_tensor *update) {
    const cpu_tensor *out = op_tensor(op, update->dtype, shape);
    overwriting how = {view_collapse(view), out->count, update->count, base->count == 1};
    op_add_step(op, &(op_step){overwrite, PARAMETERS(how), .inputs = {base, update, offset},
                               .updates_input = !how.has_scalar_base, .outputs = {out}});
    return out;
}

static void plan_slice_update(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    const cpu_tensor *update = op_input_as(op, "update", x);
    planned_slice slice = plan_slice(op, x, update);
    op_require_shape(op, "update", update, &slice.shape);
    const cpu_tensor *out = op_overwrite(op, x, &x->shape, &slice.view, slice.offset, update);
    if (!slice.is_strided)
        op_note_patch(op, out, x, &slice.box, slice.offset, update);
    op_result(op, out);
}

static void plan_split(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = op_axis(op, "axis", x->shape.rank);
    size_t count = op_operation(op)->output_count;
    size_t *sizes = op_allocate(op, count, sizeof *sizes);
    bool has_sizes = op_has(op, "split_sizes");
    if ((!has_sizes || op_has(op, "num_splits")) && op_positive(op, "num_splits") != count)
        op_invalid(op, "`num_splits` differs from the %zu results declared", count);
    if (has_sizes)
        op_sizes(op, "split_sizes", sizes, count);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        sizes[i] = has_sizes ? sizes[i] : x->shape.dims[axis] / count;
        total += sizes[i];
    }
    if (total != x->shape.dims[axis])
        op_invalid(op, "its %zu parts have %zu elements along an axis of %zu", count, total,
                   x->shape.dims[axis]);
    for (size_t i = 0, start = 0; i < count; start += sizes[i++])
        op_result(op, op_slice(op, x, axis, start, sizes[i], 1));
}

const op_row slicing_ops[] = {
    {"slice_by_index", plan_read, .only_moves = true, .detail = "end"},
    {"slice_by_size", plan_read, .only_moves = true, .detail = "size"},
    {"slice_update", plan_slice_update, .only_moves = true, .detail = "end"},
    {"split", plan_split, .only_moves = true},
    {0},
};
