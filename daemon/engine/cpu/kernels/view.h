/* Strided readings of a dense tensor: what transposes, slices, broadcasts and tiles all are. */
#pragma once

#include <stdbool.h>

#include "daemon/engine/cpu/kernels/kernel.h"
#include "proto/base/tensor.h"

enum {
    CPU_MAX_RANK = TENSOR_MAX_RANK
};

typedef struct {
    size_t rank;
    size_t dims[CPU_MAX_RANK];
} cpu_shape;

/* Element (i, j, ...) is the word at offset + i * strides[0] + j * strides[1] + ... */
typedef struct {
    cpu_shape shape;
    ptrdiff_t strides[CPU_MAX_RANK]; /* May be 0 or negative. */
    ptrdiff_t offset;
} cpu_view;

/* The product of dims[first] up to, but without, dims[end]. */
size_t shape_span(const cpu_shape *shape, size_t first, size_t end);
size_t shape_count(const cpu_shape *shape);
bool shape_equal(const cpu_shape *first, const cpu_shape *second);

/* A tensor as it lies. */
cpu_view view_dense(const cpu_shape *shape);

/* The same words in the same order, on the fewest axes, which is at least one. */
cpu_view view_collapse(const cpu_view *view);

/* Where the element at `index`, in row-major order, is. The view must not be empty. */
ptrdiff_t view_locate(const cpu_view *view, size_t index);

/* Gives `count` elements from `start` on, of a view with at least one axis: where they lie if they
 * are adjacent, else gathered into `buffer`. */
const cpu_word *view_read(const cpu_view *view, const cpu_word *words, size_t start, size_t count,
                          cpu_word *buffer);

/* A view that swaps its source's last axis with another is copied in squares instead. */
typedef struct {
    cpu_view view;
    size_t unit_axis; /* Has stride 1, and is not the last. */
} view_transposition;

size_t view_transposition_tasks(const view_transposition *transposition);
void view_transpose(const kernel_call *call);
