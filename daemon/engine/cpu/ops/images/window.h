/* The geometry that convolutions and pools share.
 *
 * Their kernels read a plane (one channel of one image) from a padded copy, in which each row is
 * sorted by column modulo the stride. So the inputs that one tap gives a row of outputs are
 * adjacent, whatever the stride, and no loop tests for an edge. */
#pragma once

#include "daemon/engine/cpu/kernels/vector.h"
#include "daemon/engine/cpu/plan/op.h"

enum {
    WINDOW_AXES = 3 /* Depth, height and width. With fewer, the first ones have size 1. */
};

typedef struct {
    size_t in;
    size_t out;
    size_t taps;
    size_t stride;
    size_t dilation;
    size_t before; /* Padding. */
    size_t after;
} window_axis;

typedef struct {
    window_axis axes[WINDOW_AXES];
    size_t in_count; /* These three are products over the axes. */
    size_t out_count;
    size_t taps;
} cpu_window;

/* Reads strides, dilations, pad_type, pad and ceil_mode, for a kernel of `taps` over the axes of x
 * after its first two. Appends the result's sizes along those to `shape`. */
cpu_window op_window(op_context *op, const cpu_tensor *x, const size_t *taps, cpu_shape *shape);

/* The same for conv_transpose, with output_shape. The window is that of the convolution that it
 * reverses, so `in` is its result. */
cpu_window op_transposed_window(op_context *op, const cpu_tensor *x, const size_t *taps,
                                cpu_shape *shape);

/* Floats in a padded plane, with WINDOW_SLACK. Unsupported if there are too many. */
size_t op_padded_count(op_context *op, const cpu_window *window);

void window_pad(const cpu_window *window, float *padded, const float *plane, float padding);

/* The walk over one depth of a padded plane. `offsets` has room for each tap. */
window_walk window_walk_of(const cpu_window *window, size_t *offsets);

/* Where a row of outputs, counting across depths, starts in a padded plane. */
size_t window_row_start(const cpu_window *window, size_t row);

typedef enum {
    WINDOW_WEIGH,
    WINDOW_SUM,
    WINDOW_MAXIMUM
} window_combination;

/* Writes each plane of `out` from one plane of x, which several in a row may share. `weights` has
 * the taps of each channel of `out`, and is only for WINDOW_WEIGH. */
void op_combine_planes(op_context *op, const cpu_window *window, window_combination how,
                       const cpu_tensor *x, const cpu_tensor *weights, const cpu_tensor *out);

/* An ungrouped convolution by Winograd's method, or NULL where that does not apply or pay. */
const cpu_tensor *op_winograd(op_context *op, const cpu_window *window, const cpu_tensor *x,
                              const cpu_tensor *weight, const cpu_shape *shape);
