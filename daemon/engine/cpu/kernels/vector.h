/* Loops written once over vectors (lanes.h), and built for each instruction set. */
#pragma once

#include "daemon/engine/cpu/kernels/maps.h"

/* The loops of vector_rows.c. */
typedef struct {
    void (*fill)(cpu_word *out, cpu_word word, size_t count);

    /* out[column * out_stride + row] = in[row * in_stride + column], for any words. */
    void (*transpose)(float *out, size_t out_stride, const float *in, ptrdiff_t in_stride,
                      size_t rows, size_t columns);
} row_kernels;

typedef struct {
    map_kernel *const *maps; /* By map_id; NULL where there is only a scalar one. */
    const row_kernels *rows;
} vector_set;

/* The best set that this processor runs. */
const vector_set *vector_kernels(void);

/* OpenBLAS's name for the kernels that suit this processor, or NULL to leave the choice to it. */
const char *vector_openblas_core(void);

/* Each build of the vector_*.c files has its own VECTOR_SET, which ends their exported names. */
#define VECTOR_PASTE(name, set) name##_##set
#define VECTOR_EXPAND(name, set) VECTOR_PASTE(name, set)
#define IN_THIS_SET(name) VECTOR_EXPAND(name, VECTOR_SET)

#define DEFINE_VECTOR_SET(set)                                                                     \
    extern map_kernel *const maps_##set[MAP_COUNT];                                                \
    extern const row_kernels rows_##set;                                                           \
    static const vector_set set = {maps_##set, &rows_##set}
