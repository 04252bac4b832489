/* The stand-in's folder, and the counters in it that tests read from another process. */
#pragma once

#include <stdint.h>

#include "daemon/os/files.h"

enum {
    RECORDED_SURFACES = 16
};

/* The steps come first, so that a step's number is that of its counter. */
typedef enum {
    COUNT_COMPILES,
    COUNT_LOADS,
    COUNT_EVALS,
    COUNT_COMPILE_FAULTS,
    COUNT_LOAD_FAULTS,
    COUNT_EVAL_FAULTS,
    COUNT_FAILED_COMPILES,
    COUNT_UNLOADS,
    COUNT_PURGES,
    COUNT_REQUESTS,
    COUNT_IN_MEMORY_MODELS,
    COUNT_BUSY_NANOSECONDS,
    COUNT_LOADED,
    COUNT_MOST_LOADED,
    COUNT_MOST_IN_FLIGHT,
    COUNT_LIVE_MODELS,
    COUNT_LIVE_REQUESTS,
    COUNT_LIVE_SURFACES,
    COUNT_OBJECTS,
    COUNT_FIRST_SURFACE,
    COUNTER_COUNT = COUNT_FIRST_SURFACE + RECORDED_SURFACES
} counter;

/* Writes the path of something in the folder, and returns `out`. */
const char *state_path(path_buffer out, const char *name);

/* Adds a line to the file `notes`, for whoever has to find out why a test failed. */
void state_note(const char *format, ...) PRINTF_LIKE(1);

/* Totals outlive processes. Returns the value before. */
int64_t counter_add(counter which, int64_t amount);
void counter_set(counter which, int64_t value);
void counter_raise_to(counter which, int64_t value);

/* For what dies with a process: shows this process's own sum, and returns it. */
int64_t gauge_add(counter which, int64_t amount);
