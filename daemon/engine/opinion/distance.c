#include "daemon/engine/opinion/distance.h"

#include <math.h>
#include <string.h>

#include "proto/base/half.h"

/* Results recorded on a real chip were up to 8% off, because it drops small products. */
#define SUSPECT_SHARE 0.25
/* For the same reason, results this small may be mostly noise. */
#define NOISE_FLOOR 0x1p-8
#define NUDGE 0x1p-7
#define NUDGES_EXPLAINED 4

enum {
    /* An index or a comparison flips on a near tie, so a few of them prove nothing. */
    FEWEST_INTEGERS = 16
};

static bool is_float(tensor_dtype dtype) {
    return dtype == DTYPE_FLOAT16 || dtype == DTYPE_FLOAT32;
}

/* Of an integer, only equality matters. */
static double element_at(tensor_dtype dtype, const void *elements, size_t index) {
    if (dtype == DTYPE_FLOAT16)
        return half_to_float(((const uint16_t *)elements)[index]);
    if (dtype == DTYPE_FLOAT32)
        return ((const float *)elements)[index];
    uint64_t bits = 0;
    memcpy(&bits, (const char *)elements + index * dtype_size(dtype), dtype_size(dtype));
    return (double)bits;
}

distance distance_between(tensor_dtype dtype, size_t count, const void *found,
                          const void *reference) {
    distance sums = {.is_float = is_float(dtype)};
    for (size_t i = 0; i < count; i++) {
        double expected = element_at(dtype, reference, i);
        double other = element_at(dtype, found, i);
        if (!isfinite(expected))
            continue;
        sums.count++;
        sums.not_finite += !isfinite(other);
        sums.unequal += other != expected;
        sums.error += isfinite(other) ? (other - expected) * (other - expected) : 0;
        sums.size += expected * expected;
    }
    sums.error = sums.count ? sqrt(sums.error / (double)sums.count) : 0;
    sums.size = sums.count ? sqrt(sums.size / (double)sums.count) : 0;
    return sums;
}

bool distance_is_suspect(const distance *device) {
    if (!device->is_float)
        return device->count >= FEWEST_INTEGERS && 2 * device->unequal > device->count;
    return device->not_finite > 0 || device->error > SUSPECT_SHARE * device->size + NOISE_FLOOR;
}

bool distance_is_explained(const distance *device, const distance *nudged) {
    if (!device->is_float)
        return device->unequal <= NUDGES_EXPLAINED * nudged->unequal;
    return nudged->not_finite > 0 ||
           (device->not_finite == 0 && device->error <= NUDGES_EXPLAINED * nudged->error);
}

static void set_float(tensor_dtype dtype, void *elements, size_t index, double value) {
    if (dtype == DTYPE_FLOAT16)
        ((uint16_t *)elements)[index] = half_from_double(value);
    else
        ((float *)elements)[index] = (float)value;
}

static double next_random(uint32_t *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return *seed * 0x1p-31 - 1;
}

void nudge_elements(tensor_dtype dtype, size_t count, void *elements, uint32_t *seed) {
    for (size_t i = 0; is_float(dtype) && i < count; i++) {
        double value = element_at(dtype, elements, i);
        if (value != floor(value))
            set_float(dtype, elements, i, value * (1 + copysign(NUDGE, next_random(seed))));
    }
}

void make_up_elements(tensor_dtype dtype, size_t count, void *elements, uint32_t *seed) {
    for (size_t i = 0; is_float(dtype) && i < count; i++)
        set_float(dtype, elements, i, next_random(seed));
}

bool has_nan(tensor_dtype dtype, size_t count, const void *elements) {
    for (size_t i = 0; is_float(dtype) && i < count; i++) {
        if (isnan(element_at(dtype, elements, i)))
            return true;
    }
    return false;
}
