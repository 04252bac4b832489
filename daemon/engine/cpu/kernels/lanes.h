/* A vector of floats, as wide as the instruction set that the build names in LANES_HEADER.
 *
 * That header gives the type `lanes`, on which C's operators work, and what they cannot say:
 *   lanes_max, lanes_min  Give NaN where their second operand is NaN.
 *   lanes_sqrt, lanes_round_half, lanes_load_halves
 *   lanes_load_part       Reads at least 1 and fewer than LANES floats; the rest are 0.
 *   lanes_even            Every other float of two vectors.
 *   lanes_transpose       Turns a square of LANES vectors over. */
#pragma once

#include <stdint.h>
#include <string.h>

#include LANES_HEADER

/* Also what comparisons give: all ones where they hold. */
typedef int32_t integer_lanes __attribute__((vector_size(sizeof(lanes))));
typedef uint32_t bit_lanes __attribute__((vector_size(sizeof(lanes))));

#define LANES (sizeof(lanes) / sizeof(float))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Subtracting zero, unlike adding it, keeps -0 and so costs nothing. */
ALWAYS_INLINE lanes lanes_of(float number) {
    return number - (lanes){0};
}

ALWAYS_INLINE lanes lanes_load(const float *from) {
    lanes x;
    memcpy(&x, from, sizeof x);
    return x;
}

ALWAYS_INLINE void lanes_store(float *to, lanes x) {
    memcpy(to, &x, sizeof x);
}

/* Writes fewer than LANES floats, in pieces of fixed size so that no call is made. */
ALWAYS_INLINE void lanes_store_part(float *to, lanes x, size_t count) {
    float all[LANES];
    size_t done = 0;
    lanes_store(all, x);
#pragma GCC unroll 3
    for (size_t piece = LANES / 2; piece > 0; piece /= 2) {
        if (count & piece) {
            memcpy(to + done, all + done, piece * sizeof *to);
            done += piece;
        }
    }
}

/* These two stop at `room` floats if that is fewer than LANES. */
ALWAYS_INLINE lanes lanes_load_within(const float *from, size_t room) {
    return room >= LANES ? lanes_load(from) : lanes_load_part(from, room);
}

ALWAYS_INLINE void lanes_store_within(float *to, lanes x, size_t room) {
    if (room >= LANES)
        lanes_store(to, x);
    else
        lanes_store_part(to, x, room);
}

ALWAYS_INLINE lanes lanes_select(integer_lanes mask, lanes yes, lanes no) {
    return (lanes)((mask & (integer_lanes)yes) | (~mask & (integer_lanes)no));
}

ALWAYS_INLINE lanes lanes_abs(lanes x) {
    return (lanes)((integer_lanes)x & INT32_MAX);
}

ALWAYS_INLINE lanes lanes_copy_sign(lanes magnitude, lanes sign) {
    return (lanes)((integer_lanes)magnitude | ((integer_lanes)sign & INT32_MIN));
}

ALWAYS_INLINE lanes lanes_clamp(lanes x, float low, float high) {
    return lanes_min(lanes_of(high), lanes_max(lanes_of(low), x));
}

ALWAYS_INLINE integer_lanes lanes_is_nan(lanes x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}
