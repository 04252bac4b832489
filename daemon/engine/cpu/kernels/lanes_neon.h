/* What lanes.h needs from NEON. */
#pragma once

#include <arm_neon.h>
#include <stddef.h>
#include <stdint.h>

typedef float lanes __attribute__((vector_size(16)));

static inline lanes lanes_max(lanes bound, lanes x) {
    return vmaxq_f32(bound, x);
}

static inline lanes lanes_min(lanes bound, lanes x) {
    return vminq_f32(bound, x);
}

static inline lanes lanes_sqrt(lanes x) {
    return vsqrtq_f32(x);
}

static inline lanes lanes_round_half(lanes x) {
    return vcvt_f32_f16(vcvt_f16_f32(x));
}

static inline lanes lanes_load_halves(const uint16_t *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

static inline lanes lanes_load_part(const float *from, size_t count) {
    return (lanes){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

static inline void lanes_transpose(lanes rows[4]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    float32x4x2_t low = vzipq_f32(even.val[0], odd.val[0]);
    float32x4x2_t high = vzipq_f32(even.val[1], odd.val[1]);
    rows[0] = low.val[0];
    rows[1] = low.val[1];
    rows[2] = high.val[0];
    rows[3] = high.val[1];
}

static inline lanes lanes_even(lanes first, lanes second) {
    return vuzp1q_f32(first, second);
}
