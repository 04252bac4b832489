#include "client/cli/support/histogram.h"

#include <math.h>

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS
};

void histogram_add(histogram *values, uint64_t value) {
    int dropped_bits = 63 - __builtin_clzll(value | STEPS) - HISTOGRAM_STEP_BITS;
    values->buckets[(uint64_t)dropped_bits * STEPS + (value >> dropped_bits)]++;
    values->count++;
    if (value > values->most)
        values->most = value;
}

static double middle_of(int bucket) {
    int dropped_bits = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ldexp(bucket - dropped_bits * STEPS + 0.5, dropped_bits) - 0.5;
}

double histogram_percentile(const histogram *values, double fraction) {
    uint64_t seen = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += values->buckets[bucket];
        if (seen > 0 && (double)seen >= fraction * (double)values->count)
            return fmin(middle_of(bucket), (double)values->most);
    }
    return 0;
}
