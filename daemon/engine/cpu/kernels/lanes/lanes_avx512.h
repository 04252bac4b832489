/* What lanes.h needs from AVX-512. */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

typedef float lanes __attribute__((vector_size(64)));
typedef int32_t integer_lanes __attribute__((vector_size(64)));

static inline lanes lanes_max(lanes bound, lanes x) {
    return _mm512_max_ps(bound, x);
}

static inline lanes lanes_min(lanes bound, lanes x) {
    return _mm512_min_ps(bound, x);
}

static inline lanes lanes_sqrt(lanes x) {
    return _mm512_sqrt_ps(x);
}

static inline lanes lanes_round_half(lanes x) {
    return _mm512_cvtph_ps(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
}

static inline lanes lanes_load_halves(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
}

static inline lanes lanes_load_part(const float *from, size_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

/* Interleaving the first half of the rows with the second, four times over, turns the square. */
static inline void lanes_transpose(lanes rows[16]) {
    __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
#pragma GCC unroll 4
    for (size_t round = 0; round < 4; round++) {
        lanes mixed[16];
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++)
            mixed[i] = _mm512_permutex2var_ps(rows[i / 2], i % 2 ? high : low, rows[i / 2 + 8]);
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++)
            rows[i] = mixed[i];
    }
}

static inline lanes lanes_even(lanes first, lanes second) {
    __m512i places = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    return _mm512_permutex2var_ps(first, places, second);
}

static inline lanes lanes_gather(const float *table, integer_lanes places) {
    return _mm512_i32gather_ps((__m512i)places, table, sizeof *table);
}

static inline lanes lanes_look_up(const float table[16], integer_lanes places) {
    return _mm512_permutexvar_ps((__m512i)places, _mm512_loadu_ps(table));
}

static inline integer_lanes lanes_dot(integer_lanes sums, integer_lanes codes,
                                      integer_lanes digits) {
    return (integer_lanes)_mm512_add_epi16((__m512i)sums,
                                           _mm512_maddubs_epi16((__m512i)codes, (__m512i)digits));
}

static inline integer_lanes lanes_dot_total(integer_lanes sums, int16_t factor) {
    return (integer_lanes)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(factor));
}
