/* IEEE half-precision numbers, held as their 16 bits. Rounding is to nearest, ties to even, and
 * subnormals are kept. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HALF_SMALLEST 0x1p-24
#define HALF_MAX 65504.0

/* Rounds once, so it is right for doubles and floats alike. */
uint16_t half_from_double(double value);
float half_to_float(uint16_t half);

/* Whole arrays, with F16C or NEON. */
void halves_from_floats(uint16_t *out, const float *in, size_t count);
void floats_from_halves(float *out, const uint16_t *in, size_t count);
