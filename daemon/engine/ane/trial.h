/* Runs a small program of our own on an engine, from compile to unload, to see what it computes. */
#pragma once

#include "daemon/engine/engine.h"

enum {
    TRIAL_MAX_TENSORS = 5
};

#define TRIAL_WEIGHT_FILE "weights/weight.bin"

typedef struct {
    const char *name;  /* Of its folder, and so its key in Apple's cache. */
    const char *text;  /* One function, `main`, whose ports are float16. */
    char *weight_file; /* From trial_add_weights(), or NULL. The caller frees it. */
    size_t weight_file_size;
    size_t tensor_count;
    variant_tensor *tensors;
    float *values[TRIAL_MAX_TENSORS]; /* Packed. Inputs are read and outputs written. */
} trial;

/* Adds a float16 record to its weight file, and returns the offset, which is 64 for the first. */
uint64_t trial_add_weights(trial *program, const float *values, size_t count);

/* A float16 port of shape [1, channels, 1, width]. */
variant_tensor trial_tensor(const char *symbol, bool is_output, size_t channels, size_t width);

/* Values from -1 to 1 in steps of 1/32, which small sums keep exact, in no regular order. */
void trial_fill(float *values, size_t count, uint32_t seed);

/* The program's files go in a folder of `parent`, and stay there for the next time. */
bool trial_run(const engine *device, const char *parent, const trial *program, error_info *error);

/* Whether an output is within float16's error of what it should be. */
bool trial_compare(const char *name, const float *found, const float *expected, size_t count,
                   error_info *error);
