#include "client/lib/evals/narrow.h"

#include <stdint.h>
#include <string.h>

#include "aneb.h"
#include "proto/base/half.h"

/* Bits of floats. 65520 is the first that rounds past float16's largest number. */
#define MAGNITUDE_MASK 0x7fffffffU
#define FIRST_TOO_LARGE 0x477ff000U
#define INFINITE 0x7f800000U

enum {
    BLOCK = 64
};

static uint32_t is_too_large(const float *value) {
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return (bits & MAGNITUDE_MASK) - FIRST_TOO_LARGE < INFINITE - FIRST_TOO_LARGE;
}

size_t find_too_large_for_half(const float *values, size_t count) {
    size_t place = 0;
    /* Blocks of a fixed size and without an early exit are what compilers vectorise. */
    for (; place + BLOCK <= count; place += BLOCK) {
        uint32_t any = 0;
        for (size_t i = 0; i < BLOCK; i++)
            any |= is_too_large(values + place + i);
        if (any)
            break;
    }
    while (place < count && !is_too_large(values + place))
        place++;
    return place;
}

bool aneb_float16_from_float32(uint16_t *out, const float *in, size_t count) {
    halves_from_floats(out, in, count);
    return find_too_large_for_half(in, count) == count;
}

void aneb_float32_from_float16(float *out, const uint16_t *in, size_t count) {
    floats_from_halves(out, in, count);
}
