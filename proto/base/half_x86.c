#include "proto/base/half.h"

#include <immintrin.h>

/* Every processor with AVX2 has F16C, and only the former can be asked for in every compiler. */
#define HAS_F16C __builtin_cpu_supports("avx2")
#define WITH_F16C __attribute__((target("avx,f16c")))

WITH_F16C static void narrow(uint16_t *out, const float *in, size_t count) {
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT);
        _mm_storeu_si128((__m128i *)(out + i), halves);
    }
    for (; i < count; i++)
        out[i] = _cvtss_sh(in[i], _MM_FROUND_TO_NEAREST_INT);
}

WITH_F16C static void widen(float *out, const uint16_t *in, size_t count) {
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(in + i))));
    for (; i < count; i++)
        out[i] = _cvtsh_ss(in[i]);
}

void halves_from_floats(uint16_t *out, const float *in, size_t count) {
    if (HAS_F16C) {
        narrow(out, in, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = half_from_double(in[i]);
}

void floats_from_halves(float *out, const uint16_t *in, size_t count) {
    if (HAS_F16C) {
        widen(out, in, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = half_to_float(in[i]);
}
