/* What lanes.h needs, on an x86 processor without AVX2. */
#pragma once

#include <emmintrin.h>

#include "proto/half.h"

typedef float lanes __attribute__((vector_size(16)));

static inline lanes lanes_max(lanes bound, lanes x) {
    return _mm_max_ps(bound, x);
}

static inline lanes lanes_min(lanes bound, lanes x) {
    return _mm_min_ps(bound, x);
}

static inline lanes lanes_sqrt(lanes x) {
    return _mm_sqrt_ps(x);
}

static inline lanes lanes_round_half(lanes x) {
    for (int i = 0; i < 4; i++)
        x[i] = half_to_float(half_from_double(x[i]));
    return x;
}

static inline lanes lanes_load_part(const float *from, size_t count) {
    return (lanes){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

static inline void lanes_transpose(lanes rows[4]) {
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
}

static inline lanes lanes_even(lanes first, lanes second) {
    return _mm_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0));
}
