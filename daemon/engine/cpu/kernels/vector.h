/* Loops written once over vectors (lanes.h), and built for each instruction set. */
#pragma once

#include "daemon/engine/cpu/kernels/maps.h"
#include "daemon/engine/cpu/kernels/panels.h"

/* The loops of vector_rows.c. */
typedef struct {
    void (*fill)(cpu_word *out, cpu_word word, size_t count);

    /* out[column * out_stride + row] = in[row * in_stride + column], for any words. */
    void (*transpose)(float *out, size_t out_stride, const float *in, ptrdiff_t in_stride,
                      size_t rows, size_t columns);

    /* out = exp(in + mask - m), where m is the largest in + mask. Returns the sum of `out`. The
     * mask may be NULL, and `out` may be `in`. */
    float (*exponentiate)(float *out, const float *in, const float *mask, size_t count);

    void (*scale)(float *row, float factor, size_t count);

    /* out = (in - mean) / sqrt(variance + epsilon) */
    void (*standardise)(float *out, const float *in, size_t count, float epsilon);

    /* out[i] = factor * the dot product of `vector` and row i of `matrix`. */
    void (*dot_rows)(float *out, const float *vector, const float *matrix, size_t stride,
                     size_t rows, size_t depth, float factor);
} row_kernels;

enum {
    /* Floats past its end that a window kernel may read in a padded plane, or write in `unfold`. */
    WINDOW_SLACK = 16,
    /* Channels that a Winograd transform takes at once: a cache line. */
    WINOGRAD_CHANNELS = 16
};

/* Output (row, column) combines plane[row * row_step + column + offsets[tap]] for each tap. */
typedef struct {
    const size_t *offsets;
    size_t taps;
    size_t rows;
    size_t row_step;
    size_t columns;
} window_walk;

/* Adjacent outputs whose inputs are adjacent too. */
typedef struct {
    size_t start;
    size_t length;
} window_run;

/* Some rows of tiles of one image, with WINOGRAD_CHANNELS channels to each pixel or point. */
typedef struct {
    size_t tile; /* Outputs along a tile's side: 2 or 4. Its inputs and points are 2 more. */
    size_t tile_rows;
    size_t tile_columns;
    size_t height; /* Of the pixels that exist. The others are read as 0, and not written. */
    size_t width;
    size_t top; /* Padding, on the way in. */
    size_t left;
    size_t tile_stride; /* Between points, in floats. */
    size_t point_stride;
} winograd_band;

/* The loops of vector_windows.c. */
typedef struct {
    /* out[i] = in[2 * i], reading nothing past the last of those. */
    void (*take_even)(float *out, const float *in, size_t count);

    void (*weigh)(float *out, const float *plane, const window_walk *walk, const float *weights);
    void (*sum)(float *out, const float *plane, const window_walk *walk);
    void (*maximum)(float *out, const float *plane, const window_walk *walk);

    /* For each tap, copies the runs end to end into one row of `out`. */
    void (*unfold)(float *out, size_t out_stride, const float *plane, const window_walk *walk,
                   const window_run *runs, size_t run_count);

    void (*winograd_in)(float *points, const float *pixels, const winograd_band *band);
    void (*winograd_out)(float *pixels, const float *points, const winograd_band *band);
} window_kernels;

typedef struct {
    map_kernel *const *maps; /* By map_id; NULL where there is only a scalar one. */
    const row_kernels *rows;
    const window_kernels *windows;
    const panel_kernels *panels;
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
    extern const window_kernels windows_##set;                                                     \
    extern const panel_kernels panels_##set;                                                       \
    static const vector_set set = {maps_##set, &rows_##set, &windows_##set, &panels_##set}
