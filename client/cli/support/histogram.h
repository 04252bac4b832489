/* Percentiles of any number of durations, in fixed memory and to within 0.4%. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 7, /* Each doubling is split into 2^this buckets. */
    HISTOGRAM_BUCKETS = (65 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS
};

/* Starts zero-filled. */
typedef struct {
    uint64_t count;
    uint64_t most;
    uint64_t buckets[HISTOGRAM_BUCKETS];
} histogram;

void histogram_add(histogram *values, uint64_t value);

/* The smallest value that `fraction` of them do not exceed; 0 if there are none. */
double histogram_percentile(const histogram *values, double fraction);
