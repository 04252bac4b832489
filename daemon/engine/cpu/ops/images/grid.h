/* Where the samples of a resized axis fall: MIL's `sampling_mode`. */
#pragma once

#include "daemon/engine/cpu/plan/op.h"

typedef enum {
    GRID_DEFAULT,
    GRID_STRICT_ALIGN_CORNERS,
    GRID_ALIGN_CORNERS,
    GRID_OFFSET_CORNERS,
    GRID_UNALIGN_CORNERS
} grid_mode;

grid_mode op_grid_mode(op_context *op);

/* Sample `index` of `count`, as a distance from the first pixel. The last pixel is `span` away. */
double grid_point(grid_mode mode, double span, size_t index, size_t count);
