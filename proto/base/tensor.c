#include "proto/base/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/half.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    {"unknown", 0},
    [DTYPE_FLOAT16] = {"float16", 2},
    [DTYPE_FLOAT32] = {"float32", 4},
    [DTYPE_FLOAT64] = {"float64", 8},
    [DTYPE_INT8] = {"int8", 1},
    [DTYPE_INT16] = {"int16", 2},
    [DTYPE_INT32] = {"int32", 4},
    [DTYPE_INT64] = {"int64", 8},
    [DTYPE_UINT8] = {"uint8", 1},
    [DTYPE_UINT16] = {"uint16", 2},
    [DTYPE_UINT32] = {"uint32", 4},
    [DTYPE_UINT64] = {"uint64", 8},
    [DTYPE_BOOL] = {"bool", 1},
};

static size_t dtype_row(tensor_dtype dtype) {
    return (size_t)dtype < sizeof dtypes / sizeof *dtypes ? (size_t)dtype : 0;
}

size_t dtype_size(tensor_dtype dtype) {
    return dtypes[dtype_row(dtype)].size;
}

const char *dtype_name(tensor_dtype dtype) {
    return dtypes[dtype_row(dtype)].name;
}

void tensor_pack(tensor_layout *layout) {
    uint64_t stride = dtype_size(layout->dtype);
    for (size_t axis = layout->rank; axis-- > 0;) {
        layout->strides[axis] = stride;
        if (__builtin_mul_overflow(stride, layout->shape[axis], &stride))
            stride = UINT64_MAX;
    }
}

static bool is_empty(const tensor_layout *layout) {
    for (size_t axis = 0; axis < layout->rank; axis++) {
        if (layout->shape[axis] == 0)
            return true;
    }
    return false;
}

uint64_t tensor_extent(const tensor_layout *layout) {
    if (is_empty(layout))
        return 0;
    uint64_t extent = dtype_size(layout->dtype);
    for (size_t axis = 0; axis < layout->rank; axis++) {
        uint64_t span;
        if (__builtin_mul_overflow(layout->shape[axis] - 1, layout->strides[axis], &span) ||
            __builtin_add_overflow(extent, span, &extent))
            return UINT64_MAX;
    }
    return extent;
}

bool tensor_same_memory(const tensor_layout *first, const tensor_layout *second) {
    for (size_t axis = 0; axis < first->rank; axis++) {
        if (first->shape[axis] > 1 && first->strides[axis] != second->strides[axis])
            return false;
    }
    return first->dtype == second->dtype;
}

const char *tensor_describe(const tensor_layout *layout, char out[TENSOR_TEXT_SIZE]) {
    size_t used = (size_t)snprintf(out, TENSOR_TEXT_SIZE, "%s [", dtype_name(layout->dtype));
    for (size_t axis = 0; axis < layout->rank; axis++) {
        used += (size_t)snprintf(out + used, TENSOR_TEXT_SIZE - used, "%s%" PRIu64,
                                 axis ? ", " : "", layout->shape[axis]);
    }
    snprintf(out + used, TENSOR_TEXT_SIZE - used, "]");
    return out;
}

/* The axes before `outer_rank` are walked; the rest form a run without gaps on both sides. */
typedef struct {
    const tensor_layout *to;
    const tensor_layout *from;
    size_t outer_rank;
    size_t run_length;
} copy_plan;

static void copy_run(const copy_plan *plan, void *destination, const void *source) {
    if (plan->to->dtype == plan->from->dtype)
        memcpy(destination, source, plan->run_length * dtype_size(plan->to->dtype));
    else if (plan->to->dtype == DTYPE_FLOAT16)
        halves_from_floats(destination, source, plan->run_length);
    else
        floats_from_halves(destination, source, plan->run_length);
}

static void copy_axis(const copy_plan *plan, size_t axis, char *destination, const char *source) {
    if (axis == plan->outer_rank) {
        copy_run(plan, destination, source);
        return;
    }
    for (uint64_t i = 0; i < plan->to->shape[axis]; i++) {
        copy_axis(plan, axis + 1, destination + i * plan->to->strides[axis],
                  source + i * plan->from->strides[axis]);
    }
}

static bool extends_run(const tensor_layout *layout, size_t axis, size_t run_length) {
    return layout->shape[axis] == 1 ||
           layout->strides[axis] == run_length * dtype_size(layout->dtype);
}

void tensor_copy(const tensor_layout *to, void *destination, const tensor_layout *from,
                 const void *source) {
    if (is_empty(to))
        return;
    copy_plan plan = {.to = to, .from = from, .outer_rank = to->rank, .run_length = 1};
    while (plan.outer_rank > 0 && extends_run(to, plan.outer_rank - 1, plan.run_length) &&
           extends_run(from, plan.outer_rank - 1, plan.run_length)) {
        plan.outer_rank--;
        plan.run_length *= to->shape[plan.outer_rank];
    }
    copy_axis(&plan, 0, destination, source);
}
