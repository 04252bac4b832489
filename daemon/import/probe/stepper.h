/* Runs a function on the cpu engine one op at a time, so that each result can be looked at. Nothing
 * is fused, and only the tensors that later ops read are kept. */
#pragma once

#include <jansson.h>

#include "daemon/mil/mil.h"

typedef struct {
    mil_type type;
    void *data; /* NULL before it is computed, and after its last use. */
} held_tensor;

typedef struct {
    const mil_function *function;
    bool in_fp32;         /* Whatever is float16 becomes float32. Constants keep their values. */
    held_tensor *tensors; /* By variable index. */
    const mil_operation **last_readers; /* The same. NULL for the function's outputs. */
} stepper;

/* Marks the function's constants. The inputs start as zeros, and the caller may fill them. */
stepper stepper_start(mil_function *function, bool in_fp32);
void stepper_free(stepper *steps);

/* Whether the op is one to run. Constants and lists are computed by the ops that read them. */
bool stepper_takes(const mil_operation *operation);

/* Unless `nanoseconds` is NULL, the op is run several times, and that gets the least. */
bool stepper_run(stepper *steps, const mil_operation *operation, int64_t *nanoseconds,
                 error_info *error);

/* Frees the tensors that the op was the last to read. */
void stepper_pass(stepper *steps, const mil_operation *operation);

/* The "op", "variable" and "line" by which users know the op. */
json_t *stepper_describe(const mil_operation *operation);
