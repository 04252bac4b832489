/* A vector of floats, as wide as the instruction set that the build names in LANES_HEADER.
 *
 * That header gives the types `lanes` and `integer_lanes`, which is also what comparisons give: all
 * ones where they hold. C's operators work on both, and the header adds what they cannot say:
 *   lanes_max, lanes_min  Give NaN where their second operand is NaN.
 *   lanes_sqrt, lanes_round_half, lanes_load_halves
 *   lanes_load_part       Reads at least 1 and fewer than LANES floats; the rest are 0.
 *   lanes_even            Every other float of two vectors.
 *   lanes_transpose       Turns a square of LANES vectors over.
 *   lanes_gather          Reads a table at each lane's place; lanes_look_up, a table of 16.
 *   lanes_dot             Adds to each lane's sum the products of four codes, which are bytes below
 *                         16, and four signed bytes. A sum starts at 0 and may take eight of these.
 *   lanes_dot_total       Makes such sums integers, and multiplies them. */
#pragma once

#include <stdint.h>
#include <string.h>

#include LANES_HEADER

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
#pragma GCC unroll 4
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

/* 0, 1, 2 and so on. */
ALWAYS_INLINE lanes lanes_places(void) {
    static const float places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return lanes_load(places);
}

typedef float four_floats __attribute__((vector_size(4 * sizeof(float))));

ALWAYS_INLINE float lanes_sum(lanes x) {
    four_floats parts[LANES / 4];
    memcpy(parts, &x, sizeof x);
    four_floats sum = parts[0];
#pragma GCC unroll 4
    for (size_t i = 1; i < LANES / 4; i++)
        sum += parts[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

ALWAYS_INLINE float lanes_largest(lanes x) {
    float all[LANES];
    lanes_store(all, x);
#pragma GCC unroll 4
    for (size_t half = LANES / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < half; i++)
            all[i] = all[i + half] > all[i] ? all[i + half] : all[i];
    }
    return all[0];
}
