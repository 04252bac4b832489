/* What runs during an eval. Kernels neither allocate nor fail, and stay within their tensors
 * whatever those hold.
 *
 * Inside the engine every tensor is dense and every element is one word: a float for all floating
 * types, and an int32_t for integers and bools. Kernels never see a client's memory, which may
 * change under them: inputs are copied in first, by maps or by plan/patches.c. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef union {
    float number;
    int32_t integer;
} cpu_word;

/* One share of a step. Other threads may be doing the rest of its tasks. */
typedef struct {
    const void *parameters;
    const void *const *inputs;
    void *const *outputs; /* They start out holding anything. See also `updates_input`. */
    size_t first;         /* The tasks to do: from `first` up to, but without, `end`. */
    size_t end;
    void *scratch; /* This thread's own, aligned to 64 bytes. */
} kernel_call;

typedef void cpu_kernel(const kernel_call *call);

enum {
    MAP_MAX_INPUTS = 3
};

/* An elementwise function of up to three arrays. `out` may be one of them. */
typedef void map_kernel(size_t count, void *out, const void *const *in);

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t divide_up(size_t total, size_t part) {
    return (total + part - 1) / part;
}

static inline size_t round_up(size_t total, size_t part) {
    return divide_up(total, part) * part;
}

/* Toward zero. NaN becomes 0 and what is out of range saturates, where C's cast is undefined. */
static inline int32_t truncate_to_integer(float number) {
    if (number >= 0x1p31F)
        return INT32_MAX;
    if (number > -0x1p31F)
        return (int32_t)number;
    return number < 0 ? INT32_MIN : 0;
}
