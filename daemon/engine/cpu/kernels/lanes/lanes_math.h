/* exp, tanh and erf on vectors, each within a few units of a float's last place. NaN stays NaN. */
#pragma once

#include "daemon/engine/cpu/kernels/lanes/lanes.h"

enum {
    FRACTION_BITS = 23,
    EXPONENT_BIAS = 127
};

/* Adding this to a small float leaves the nearest integer in the sum's low bits. */
#define ROUNDER 0x1.8p23F

/* The highest power's coefficient comes first. */
ALWAYS_INLINE lanes lanes_polynomial(lanes x, const float *coefficients, size_t count) {
    lanes sum = lanes_of(coefficients[0]);
#pragma GCC unroll 8
    for (size_t i = 1; i < count; i++)
        sum = sum * x + coefficients[i];
    return sum;
}

#define POLYNOMIAL(x, coefficients)                                                                \
    lanes_polynomial(x, coefficients, sizeof(coefficients) / sizeof(float))

/* Splits exp(x) into 2^n * exp(r), with r within ln(2) / 2, and returns exp(r). */
ALWAYS_INLINE lanes exp_reduced(lanes x, integer_lanes *n) {
    static const float series[] = {1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 0.5F, 1, 1};
    lanes shifted = x * 1.44269504F + ROUNDER;
    lanes whole = shifted - ROUNDER;
    *n = (integer_lanes)((bit_lanes)shifted - (bit_lanes)lanes_of(ROUNDER));
    /* ln(2) in two parts, the first so short that its product is exact. */
    lanes r = x - whole * 0x1.62e4p-1F - whole * 0x1.7f7d1cp-20F;
    return POLYNOMIAL(r, series);
}

ALWAYS_INLINE lanes power_of_two(integer_lanes n) {
    return (lanes)(((bit_lanes)n + EXPONENT_BIAS) << FRACTION_BITS);
}

/* Scales in two halves, so that results overflow and fade out where they should. */
ALWAYS_INLINE lanes lanes_exp(lanes x) {
    integer_lanes n;
    lanes reduced = exp_reduced(lanes_clamp(x, -105, 89), &n);
    return reduced * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

/* Cheaper, for x at most 0. A result too small to be a normal float becomes 0. */
ALWAYS_INLINE lanes lanes_exp_negative(lanes x) {
    integer_lanes n;
    lanes reduced = exp_reduced(lanes_max(lanes_of(-88), x), &n);
    return reduced * power_of_two(n);
}

ALWAYS_INLINE lanes lanes_sigmoid(lanes x) {
    lanes decay = lanes_exp_negative(-lanes_abs(x));
    return lanes_select(x < 0, decay, lanes_of(1)) / (1 + decay);
}

/* Near 0 the quotient would cancel its own digits, so Taylor's series takes over. */
ALWAYS_INLINE lanes lanes_tanh(lanes x) {
    static const float series[] = {62 / 2835.0F, -17 / 315.0F, 2 / 15.0F, -1 / 3.0F, 1};
    lanes size = lanes_abs(x);
    lanes decay = lanes_exp_negative(-2 * size);
    lanes far = lanes_copy_sign((1 - decay) / (1 + decay), x);
    return lanes_select(size < 0.3F, x * POLYNOMIAL(x * x, series), far);
}

/* A rational function, fitted for least relative error up to where erf rounds to 1. */
ALWAYS_INLINE lanes lanes_erf(lanes x) {
    static const float above[] = {2.05008443e-06F, 0.000284883756F, 0.0037656517F,
                                  0.0527488304F,   0.190407243F,    1.12837915F};
    static const float below[] = {3.80917397e-05F, 0.00116254442F, 0.0149692857F,
                                  0.114109437F,    0.502076766F,   1};
    lanes square = x * x;
    lanes near = x * POLYNOMIAL(square, above) / POLYNOMIAL(square, below);
    return lanes_select(lanes_abs(x) > 3.9F, lanes_copy_sign(lanes_of(1), x), near);
}
