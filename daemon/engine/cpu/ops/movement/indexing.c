/* The gather and scatter families. Indices are first resolved to places along one axis, so that two
 * kernels serve all six ops. Both check each place again, and so are safe whatever it is. */
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/ops/weights/weights.h"

typedef struct {
    cpu_shape indexed; /* Each place comes from one index for each of these axes. */
    size_t count;
    bool wraps;
} resolution;

static void resolve(const kernel_call *call) {
    const resolution *how = call->parameters;
    const int32_t *indices = call->inputs[0];
    int32_t *places = call->outputs[0];
    bool are_all_inside = true;
    for (size_t i = 0; i < how->count; i++) {
        int64_t place = 0;
        for (size_t axis = 0; axis < how->indexed.rank && place >= 0; axis++) {
            int64_t size = (int64_t)how->indexed.dims[axis];
            int64_t index = indices[i * how->indexed.rank + axis];
            index += index < 0 && how->wraps ? size : 0;
            place = index >= 0 && index < size ? place * size + index : -1;
        }
        places[i] = (int32_t)place;
        are_all_inside &= place >= 0;
    }
    *(int32_t *)call->outputs[1] = are_all_inside;
}

static const cpu_tensor *resolve_tuples(op_context *op, const cpu_tensor *indices,
                                        const cpu_shape *shape, const cpu_shape *indexed,
                                        const char *fault) {
    const cpu_tensor *places = op_tensor(op, MIL_INT32, shape);
    const cpu_tensor *are_inside = op_tensor(op, MIL_BOOL, &(cpu_shape){0});
    /* From ios17 a negative index is out of range, but in ios18 Core ML wraps it all the same. */
    resolution how = {*indexed, places->count, !fault && op_opset(op) != 17};
    op_add_step(op, &(op_step){resolve, PARAMETERS(how), .inputs = {indices},
                               .outputs = {places, are_inside}});
    if (fault)
        op_guard(op, are_inside, fault);
    return places;
}

const cpu_tensor *op_resolve(op_context *op, const cpu_tensor *indices, size_t size,
                             const char *fault) {
    return resolve_tuples(op, indices, &indices->shape, &(cpu_shape){1, {size}}, fault);
}

/* Runs of `run` words move between a tensor [outer, size, inner] and one [outer, count, inner].
 * The places form [groups, count, inner / run], and `outer / groups` rows share each group. */
typedef struct {
    axis_split data;
    size_t count;
    size_t run;
    size_t rows_per_group;
    map_kernel *combine;
} movement;

static movement whole_runs(const cpu_tensor *data, size_t axis, size_t count, size_t groups) {
    axis_split split = split_at(&data->shape, axis);
    return (movement){split, count, split.inner, split.outer / larger(groups, 1)};
}

static movement single_words(op_context *op, const cpu_tensor *data, const cpu_tensor *places,
                             size_t axis) {
    op_require_rank(op, "indices", places, data->shape.rank, data->shape.rank);
    cpu_shape shape = data->shape;
    shape.dims[axis] = places->shape.dims[axis];
    op_require_shape(op, "indices", places, &shape);
    return (movement){split_at(&data->shape, axis), shape.dims[axis], 1, 1};
}

/* A task is one of outer * count. */
static void gather(const kernel_call *call) {
    const movement *how = call->parameters;
    size_t inner = how->data.inner;
    size_t runs = inner / how->run;
    cpu_word *out = (cpu_word *)call->outputs[0] + call->first * inner;
    for (size_t task = call->first, row = task / how->count; task < call->end; row++) {
        const cpu_word *in = (const cpu_word *)call->inputs[0] + row * how->data.size * inner;
        const uint32_t *places =
            (const uint32_t *)call->inputs[1] +
            (row / how->rows_per_group * how->count + task % how->count) * runs;
        for (size_t end = smaller(call->end, (row + 1) * how->count); task < end; task++) {
            for (size_t column = 0; column < inner; column += how->run, out += how->run) {
                size_t place = *places++;
                if (place >= how->data.size)
                    memset(out, 0, how->run * sizeof *out);
                else if (how->run == 1)
                    *out = in[place * inner + column];
                else
                    memcpy(out, in + place * inner, inner * sizeof *out);
            }
        }
    }
}

static const cpu_tensor *add_gather(op_context *op, const cpu_tensor *x, const cpu_tensor *places,
                                    const cpu_shape *shape, movement how) {
    const cpu_tensor *out = op_tensor(op, x->dtype, shape);
    size_t tasks = how.data.outer * how.count;
    op_add_step(op, &(op_step){gather, PARAMETERS(how), .inputs = {x, places}, .outputs = {out},
                               .tasks = tasks, .cost = out->count / 2 + tasks});
    return out;
}

/* The first `batch_rank` axes are those of both x and the places. */
static cpu_shape gathered_shape(op_context *op, const cpu_tensor *x, const cpu_tensor *places,
                                size_t axis, size_t batch_rank) {
    if (batch_rank > axis || batch_rank > places->shape.rank ||
        memcmp(x->shape.dims, places->shape.dims, batch_rank * sizeof(size_t)) != 0)
        op_invalid(op, "`x` and `indices` do not share %zu batch axes before axis %zu", batch_rank,
                   axis);
    cpu_shape shape = {0};
    op_append_dims(op, &shape, &x->shape, 0, axis);
    op_append_dims(op, &shape, &places->shape, batch_rank, places->shape.rank);
    op_append_dims(op, &shape, &x->shape, axis + 1, x->shape.rank);
    return shape;
}

static const cpu_tensor *gather_batches(op_context *op, const cpu_tensor *x,
                                        const cpu_tensor *places, size_t axis, size_t batch_rank) {
    cpu_shape shape = gathered_shape(op, x, places, axis, batch_rank);
    size_t count = shape_span(&places->shape, batch_rank, places->shape.rank);
    return add_gather(op, x, places, &shape,
                      whole_runs(x, axis, count, shape_span(&x->shape, 0, batch_rank)));
}

const cpu_tensor *op_gather(op_context *op, const cpu_tensor *x, const cpu_tensor *places,
                            size_t axis) {
    return gather_batches(op, x, places, axis, 0);
}

const cpu_tensor *op_gather_along(op_context *op, const cpu_tensor *x, const cpu_tensor *places,
                                  size_t axis) {
    return add_gather(op, x, places, &places->shape, single_words(op, x, places, axis));
}

/* A task is one of outer. Updates apply in order, so the last of several replacements stays. */
static void scatter(const kernel_call *call) {
    const movement *how = call->parameters;
    size_t inner = how->data.inner;
    size_t row_size = how->data.size * inner;
    size_t runs = how->count * (inner / how->run);
    for (size_t row = call->first; row < call->end; row++) {
        cpu_word *out = (cpu_word *)call->outputs[0] + row * row_size;
        if (call->outputs[0] != call->inputs[0])
            memcpy(out, (const cpu_word *)call->inputs[0] + row * row_size, row_size * sizeof *out);
        const uint32_t *places =
            (const uint32_t *)call->inputs[1] + row / how->rows_per_group * runs;
        for (size_t i = 0; i < runs; i++) {
            if (places[i] >= how->data.size)
                continue;
            cpu_word *to = out + places[i] * inner + i * how->run % inner;
            const cpu_word *update =
                (const cpu_word *)call->inputs[2] + (row * runs + i) * how->run;
            if (how->combine)
                how->combine(how->run, to, (const void *[MAP_MAX_INPUTS]){to, update});
            else
                memcpy(to, update, how->run * sizeof *to);
        }
    }
}

static const cpu_tensor *add_scatter(op_context *op, const cpu_tensor *data,
                                     const cpu_tensor *places, const cpu_tensor *updates,
                                     movement how, map_id combine) {
    const cpu_tensor *out = op_tensor(op, data->dtype, &data->shape);
    how.combine = map_of(combine);
    op_add_step(op, &(op_step){scatter, PARAMETERS(how), .inputs = {data, places, updates},
                               .updates_input = true, .outputs = {out}, .tasks = how.data.outer});
    return out;
}

const cpu_tensor *op_scatter(op_context *op, const cpu_tensor *data, const cpu_tensor *places,
                             const cpu_tensor *updates, size_t axis, map_id combine) {
    cpu_shape shape = gathered_shape(op, data, places, axis, 0);
    op_require_shape(op, "updates", updates, &shape);
    return add_scatter(op, data, places, updates, whole_runs(data, axis, places->count, 1),
                       combine);
}

static const char *index_fault(op_context *op) {
    return op_flag(op, "validate_indices") ? "an index is negative or past the end" : NULL;
}

/* Reads `axis`, and `indices` as places along it. */
static const cpu_tensor *places_along(op_context *op, const cpu_tensor *x, size_t *axis) {
    *axis = op_axis(op, "axis", x->shape.rank);
    return op_resolve(op, op_indices(op, "indices"), x->shape.dims[*axis], index_fault(op));
}

/* Reads `indices` as tuples over the axes of x from `axis` on, and joins those axes into one. */
static const cpu_tensor *places_of_tuples(op_context *op, const cpu_tensor **x, size_t axis) {
    const cpu_shape *from = &(*x)->shape;
    const cpu_tensor *indices = op_indices(op, "indices");
    op_require_rank(op, "indices", indices, 1, CPU_MAX_RANK);
    cpu_shape shape = indices->shape;
    size_t end = axis + shape.dims[--shape.rank];
    if (end > from->rank)
        op_invalid(op, "`indices` reaches %zu axes, but the rank is %zu", end, from->rank);
    cpu_shape indexed = {0};
    op_append_dims(op, &indexed, from, axis, end);
    cpu_shape joined = {0};
    op_append_dims(op, &joined, from, 0, axis);
    op_append_dim(op, &joined, (int64_t)shape_count(&indexed));
    op_append_dims(op, &joined, from, end, from->rank);
    *x = op_reshape(op, *x, &joined);
    return resolve_tuples(op, indices, &shape, &indexed, index_fault(op));
}

static size_t batch_rank(op_context *op) {
    size_t rank = 0;
    if (op_has(op, "batch_dims"))
        op_sizes(op, "batch_dims", &rank, 1);
    return rank;
}

static void plan_gather(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = 0;
    const cpu_tensor *places = places_along(op, x, &axis);
    cpu_shape shape = gathered_shape(op, x, places, axis, batch_rank(op));
    const cpu_tensor *rows = axis == 0 ? op_packed_gather(op, x, places) : NULL;
    op_result(op, rows ? op_reshape(op, rows, &shape)
                       : gather_batches(op, x, places, axis, batch_rank(op)));
}

static void plan_gather_along_axis(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = 0;
    const cpu_tensor *places = places_along(op, x, &axis);
    op_result(op, op_gather_along(op, x, places, axis));
}

static void plan_gather_nd(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = batch_rank(op);
    const cpu_tensor *places = places_of_tuples(op, &x, axis);
    op_result(op, gather_batches(op, x, places, axis, axis));
}

static map_id scatter_mode(op_context *op, const cpu_tensor *data) {
    static const char *const modes[] = {"add", "update", "sub", "mul", "div", "max", "min", NULL};
    static const map_id maps[][2] = {
        {MAP_INTEGER_ADD, MAP_ADD},           {MAP_NONE, MAP_NONE},
        {MAP_INTEGER_SUBTRACT, MAP_SUBTRACT}, {MAP_INTEGER_MULTIPLY, MAP_MULTIPLY},
        {MAP_INTEGER_DIVIDE, MAP_DIVIDE},     {MAP_INTEGER_MAXIMUM, MAP_MAXIMUM},
        {MAP_INTEGER_MINIMUM, MAP_MINIMUM}};
    return maps[op_choice(op, "mode", modes)][tensor_is_float(data)];
}

static void plan_scatter(op_context *op) {
    const cpu_tensor *data = op_input(op, "data");
    const cpu_tensor *updates = op_input_as(op, "updates", data);
    size_t axis = 0;
    const cpu_tensor *places = places_along(op, data, &axis);
    op_result(op, op_scatter(op, data, places, updates, axis, scatter_mode(op, data)));
}

static void plan_scatter_along_axis(op_context *op) {
    const cpu_tensor *data = op_input(op, "data");
    const cpu_tensor *updates = op_input_as(op, "updates", data);
    size_t axis = 0;
    const cpu_tensor *places = places_along(op, data, &axis);
    op_require_shape(op, "updates", updates, &places->shape);
    movement how = single_words(op, data, places, axis);
    op_result(op, add_scatter(op, data, places, updates, how, scatter_mode(op, data)));
}

static void plan_scatter_nd(op_context *op) {
    const cpu_tensor *data = op_input(op, "data");
    const cpu_tensor *updates = op_input_as(op, "updates", data);
    const cpu_tensor *joined = data;
    const cpu_tensor *places = places_of_tuples(op, &joined, 0);
    joined = op_scatter(op, joined, places, updates, 0, scatter_mode(op, data));
    op_result(op, op_reshape(op, joined, &data->shape));
}

static void plan_reverse_sequence(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = op_axis(op, "seq_axis", x->shape.rank);
    size_t batch_axis = op_axis(op, "batch_axis", x->shape.rank);
    if (axis == batch_axis)
        op_invalid(op, "`seq_axis` and `batch_axis` must differ");
    const cpu_tensor *lengths = op_along_axis(op, op_indices(op, "lengths"), x, batch_axis);
    const cpu_tensor *places = op_places(op, x, axis);
    const cpu_tensor *last = op_apply_number(op, MAP_INTEGER_SUBTRACT, lengths, 1);
    const cpu_tensor *mirrored = op_apply(op, MAP_INTEGER_SUBTRACT, last, places);
    places = op_select(op, op_compare(op, MAP_INTEGER_LESS, places, lengths), mirrored, places);
    op_result(op, op_gather_along(op, x, op_broadcast(op, places, &x->shape), axis));
}

const op_row indexing_ops[] = {
    {"gather", plan_gather, .only_moves = true},
    {"gather_along_axis", plan_gather_along_axis, .only_moves = true},
    {"gather_nd", plan_gather_nd, .only_moves = true},
    {"scatter", plan_scatter},
    {"scatter_along_axis", plan_scatter_along_axis},
    {"scatter_nd", plan_scatter_nd},
    {"reverse_sequence", plan_reverse_sequence, .only_moves = true},
    {0},
};
