/* Ops that rank elements along an axis. All are one selection of the first k: ties go to the lower
 * index, and NaN counts as the largest number. */
#include <math.h>

#include "daemon/engine/cpu/ops/compose.h"

typedef struct {
    axis_split split;
    size_t k;
    bool is_float;
    bool ascends;
} ranking;

/* An integer that is smaller for an element that comes sooner, with the index in its low half. */
static uint64_t sort_key(const ranking *how, cpu_word word, size_t index) {
    const uint32_t sign = UINT32_C(1) << 31;
    uint32_t key = (uint32_t)word.integer ^ sign;
    if (how->is_float && isnan(word.number))
        key = UINT32_MAX;
    else if (how->is_float && word.integer < 0)
        key = sign - key;
    return (uint64_t)(how->ascends ? key : ~key) << 32 | index;
}

/* Puts the key at `place` or below, in a heap with its largest on top. */
static void sift_down(uint64_t *heap, size_t count, size_t place, uint64_t key) {
    for (size_t child = 2 * place + 1; child < count; child = 2 * place + 1) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= key)
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = key;
}

static void rank_line(const ranking *how, int32_t *out, const cpu_word *in, uint64_t *heap) {
    size_t inner = how->split.inner;
    for (size_t i = how->k; i-- > 0;)
        sift_down(heap, how->k, i, sort_key(how, in[i * inner], i));
    for (size_t i = how->k; i < how->split.size; i++) {
        uint64_t key = sort_key(how, in[i * inner], i);
        if (key < heap[0])
            sift_down(heap, how->k, 0, key);
    }
    for (size_t left = how->k; left-- > 0;) {
        out[left * inner] = (int32_t)(heap[0] & INT32_MAX);
        sift_down(heap, left, 0, heap[left]);
    }
}

static void rank_lines(const kernel_call *call) {
    const ranking *how = call->parameters;
    size_t inner = how->split.inner;
    for (size_t task = call->first; task < call->end; task++) {
        size_t row = task / inner * inner;
        size_t column = task % inner;
        rank_line(how, (int32_t *)call->outputs[0] + row * how->k + column,
                  (const cpu_word *)call->inputs[0] + row * how->split.size + column,
                  call->scratch);
    }
}

const cpu_tensor *op_rank(op_context *op, const cpu_tensor *x, size_t axis, size_t k,
                          bool ascends) {
    ranking how = {split_at(&x->shape, axis), k, tensor_is_float(x), ascends};
    if (k > how.split.size)
        op_invalid(op, "it takes %zu elements from an axis of %zu", k, how.split.size);
    cpu_shape shape = op_resize_axis(op, &x->shape, axis, (int64_t)k);
    const cpu_tensor *places = op_tensor(op, MIL_INT32, &shape);
    op_add_step(op, &(op_step){rank_lines, PARAMETERS(how), .inputs = {x}, .outputs = {places},
                               .tasks = how.split.outer * how.split.inner,
                               .cost = 2 * x->count + 50 * places->count,
                               .scratch_bytes = k * sizeof(uint64_t)});
    return places;
}

static const cpu_tensor *as_index_type(op_context *op, const cpu_tensor *places, const char *name) {
    return op_cast(op, places, op_dtype_choice(op, name, MIL_INT32, MIL_UINT16));
}

static void plan_extreme(op_context *op, bool is_least) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = op_axis(op, "axis", x->shape.rank);
    const cpu_tensor *places = op_rank(op, x, axis, 1, is_least);
    if (!op_flag(op, "keep_dims"))
        places = op_shaped(op, places, shape_without(&x->shape, 1U << axis));
    op_result(op, as_index_type(op, places, "output_dtype"));
}

static void plan_argmax(op_context *op) {
    plan_extreme(op, false);
}

static void plan_argmin(op_context *op) {
    plan_extreme(op, true);
}

static void plan_argsort(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = op_axis(op, "axis", x->shape.rank);
    op_result(op, op_rank(op, x, axis, x->shape.dims[axis], op_flag(op, "ascending")));
}

/* Without `sort` any order will do, so they are sorted all the same. */
static void plan_topk(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t axis = op_axis(op, "axis", x->shape.rank);
    size_t k = op_positive(op, "k");
    const cpu_tensor *places = op_rank(op, x, axis, k, op_flag(op, "ascending"));
    op_result(op, op_gather_along(op, x, places, axis));
    if (op_flag(op, "return_indices"))
        op_result(op, as_index_type(op, places, "output_indices_dtype"));
}

const op_row sorting_ops[] = {
    {"reduce_argmax", plan_argmax},
    {"reduce_argmin", plan_argmin},
    {"argsort", plan_argsort},
    {"topk", plan_topk, .only_moves = true},
    {0},
};
