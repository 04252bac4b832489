/* How far one result is from another, and whether float16 explains that. Plain arithmetic. */
#pragma once

#include "proto/base/tensor.h"

typedef struct {
    size_t count;      /* Of the elements that are finite in the reference. No others count. */
    size_t not_finite; /* In the other result. */
    size_t unequal;
    double error; /* The root of the mean square, over those that are finite in both. */
    double size;  /* The same of the reference itself. */
    bool is_float;
} distance;

/* Both are packed. */
distance distance_between(tensor_dtype dtype, size_t count, const void *found,
                          const void *reference);

/* Whether it is far more than a sound device gives. */
bool distance_is_suspect(const distance *device);

/* Whether it is no more than what the CPU's own result moves by when its inputs are nudged. Such a
 * program magnifies any rounding, and no device could match it. */
bool distance_is_explained(const distance *device, const distance *nudged);

/* Moves each float by about as much as the device's arithmetic does. Whole numbers stay, since
 * they are likely to be masks or indices. */
void nudge_elements(tensor_dtype dtype, size_t count, void *elements, uint32_t *seed);

/* Sets each float to a number between -1 and 1. */
void make_up_elements(tensor_dtype dtype, size_t count, void *elements, uint32_t *seed);

bool has_nan(tensor_dtype dtype, size_t count, const void *elements);
