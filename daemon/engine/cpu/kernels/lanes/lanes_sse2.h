/* What lanes.h needs, on an x86 processor without AVX2. */
#pragma once

#include <emmintrin.h>

#include "proto/base/half.h"

typedef float lanes __attribute__((vector_size(16)));
typedef int32_t integer_lanes __attribute__((vector_size(16)));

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

static inline lanes lanes_load_halves(const uint16_t *from) {
    /* With the exponent moved but not rebiased, one product puts subnormals right too. */
    __m128i halves =
        _mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadl_epi64((const __m128i *)from));
    __m128i bits = _mm_and_si128(_mm_srai_epi32(halves, 3), _mm_set1_epi32((int)0x8fffe000));
    __m128i top = _mm_set1_epi32(0x0f800000);
    __m128i is_special = _mm_cmpeq_epi32(_mm_and_si128(bits, top), top);
    return _mm_or_ps((lanes)bits * 0x1p112F,
                     (lanes)_mm_slli_epi32(_mm_srli_epi32(is_special, 24), 23));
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

static inline lanes lanes_gather(const float *table, integer_lanes places) {
    return (lanes){table[places[0]], table[places[1]], table[places[2]], table[places[3]]};
}

static inline lanes lanes_look_up(const float table[16], integer_lanes places) {
    return lanes_gather(table, places);
}

static inline integer_lanes lanes_dot(integer_lanes sums, integer_lanes codes,
                                      integer_lanes digits) {
    __m128i even = _mm_mullo_epi16((__m128i)(codes & 0x00ff00ff),
                                   _mm_srai_epi16(_mm_slli_epi16((__m128i)digits, 8), 8));
    __m128i odd =
        _mm_mullo_epi16(_mm_srli_epi16((__m128i)codes, 8), _mm_srai_epi16((__m128i)digits, 8));
    return (integer_lanes)_mm_add_epi16((__m128i)sums, _mm_add_epi16(even, odd));
}

static inline integer_lanes lanes_dot_total(integer_lanes sums, int16_t factor) {
    return (integer_lanes)_mm_madd_epi16((__m128i)sums, _mm_set1_epi16(factor));
}
