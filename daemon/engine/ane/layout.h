/* Where the Neural Engine wants a tensor's elements, worked out from the five axes that it reports
 * whatever the tensor's rank. */
#pragma once

#include "daemon/engine/engine.h"

/* In the order of the axes of a tensor of rank 5. */
typedef enum {
    AXIS_BATCH,
    AXIS_DEPTH,
    AXIS_CHANNEL,
    AXIS_HEIGHT,
    AXIS_WIDTH,
    AXIS_COUNT
} reported_axis;

/* One entry of a LiveInputList or LiveOutputList. Zero stands for a number that it lacks. */
typedef struct {
    const char *type;
    int64_t sizes[AXIS_COUNT];
    int64_t strides[AXIS_COUNT]; /* In bytes. That of the width is not reported. */
    int64_t interleave;
} reported_tensor;

/* Whether tensors of this type can cross a port of the Neural Engine. */
bool layout_has_dtype(tensor_dtype dtype);

/* Fails with CODE_REFUSED, and a clause to follow the tensor's name, if there is any doubt. */
bool layout_from_report(const tensor_layout *declared, const reported_tensor *reported,
                        engine_tensor *out, error_info *error);
