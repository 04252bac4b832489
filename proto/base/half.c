#include "proto/base/half.h"

#include <math.h>

enum {
    SIGN = 0x8000,
    INFINITE = 0x7c00,
    QUIET_NAN = 0x7e00,
    FRACTION_BITS = 10,
    MIN_EXPONENT = -14
};

uint16_t half_from_double(double value) {
    uint16_t sign = signbit(value) ? SIGN : 0;
    double magnitude = fabs(value);
    if (isnan(value))
        return sign | QUIET_NAN;
    if (magnitude >= 65520.0) /* Halfway from HALF_MAX to the next step. */
        return sign | INFINITE;
    int exponent = magnitude < 0x1p-14 ? MIN_EXPONENT : ilogb(magnitude);
    /* The leading one, and any carry from rounding, add themselves to the exponent field. */
    int steps = (int)nearbyint(ldexp(magnitude, FRACTION_BITS - exponent));
    return sign | (uint16_t)(((exponent - MIN_EXPONENT) << FRACTION_BITS) + steps);
}

float half_to_float(uint16_t half) {
    int field = (half & INFINITE) >> FRACTION_BITS;
    int fraction = half & ((1 << FRACTION_BITS) - 1);
    float magnitude = (float)fraction * 0x1p-24F;
    if ((half & INFINITE) == INFINITE)
        magnitude = fraction ? NAN : INFINITY;
    else if (field > 0)
        magnitude = (magnitude + 0x1p-14F) * (float)(1 << (field - 1));
    return half & SIGN ? -magnitude : magnitude;
}
