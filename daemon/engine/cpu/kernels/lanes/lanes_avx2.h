/* What lanes.h needs from AVX2, FMA and F16C. */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

typedef float lanes __attribute__((vector_size(32)));
typedef int32_t integer_lanes __attribute__((vector_size(32)));

static inline lanes lanes_max(lanes bound, lanes x) {
    return _mm256_max_ps(bound, x);
}

static inline lanes lanes_min(lanes bound, lanes x) {
    return _mm256_min_ps(bound, x);
}

static inline lanes lanes_sqrt(lanes x) {
    return _mm256_sqrt_ps(x);
}

static inline lanes lanes_round_half(lanes x) {
    return _mm256_cvtph_ps(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

static inline lanes lanes_load_halves(const uint16_t *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
}

static inline lanes lanes_load_part(const float *from, size_t count) {
    __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), places));
}

static inline void lanes_transpose(lanes rows[8]) {
    lanes pairs[8];
    lanes fours[8];
#pragma GCC unroll 4
    for (size_t i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        size_t pair = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(pairs[pair], pairs[pair + 2], _MM_SHUFFLE(1, 0, 1, 0));
        fours[2 * i + 1] = _mm256_shuffle_ps(pairs[pair], pairs[pair + 2], _MM_SHUFFLE(3, 2, 3, 2));
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

static inline lanes lanes_even(lanes first, lanes second) {
    lanes mixed = _mm256_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0));
    return (lanes)_mm256_permute4x64_pd((__m256d)mixed, _MM_SHUFFLE(3, 1, 2, 0));
}

static inline lanes lanes_gather(const float *table, integer_lanes places) {
    return _mm256_i32gather_ps(table, (__m256i)places, sizeof *table);
}

static inline lanes lanes_look_up(const float table[16], integer_lanes places) {
    lanes low = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)places);
    lanes high = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), (__m256i)places);
    return _mm256_blendv_ps(low, high, (lanes)_mm256_slli_epi32((__m256i)places, 28));
}

static inline integer_lanes lanes_dot(integer_lanes sums, integer_lanes codes,
                                      integer_lanes digits) {
    return (integer_lanes)_mm256_add_epi16((__m256i)sums,
                                           _mm256_maddubs_epi16((__m256i)codes, (__m256i)digits));
}

static inline integer_lanes lanes_dot_total(integer_lanes sums, int16_t factor) {
    return (integer_lanes)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(factor));
}
