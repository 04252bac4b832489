/* What lanes.h needs from NEON. */
#pragma once

#include <arm_neon.h>
#include <stddef.h>
#include <stdint.h>

typedef float lanes __attribute__((vector_size(16)));
typedef int32_t integer_lanes __attribute__((vector_size(16)));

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

static inline lanes lanes_gather(const float *table, integer_lanes places) {
    return (lanes){table[places[0]], table[places[1]], table[places[2]], table[places[3]]};
}

static inline lanes lanes_look_up(const float table[16], integer_lanes places) {
    integer_lanes bytes = places * 0x04040404 + 0x03020100;
    return (lanes)vqtbl4q_u8(vld1q_u8_x4((const uint8_t *)table), (uint8x16_t)bytes);
}

/* Every Apple processor has the instruction, and compilers for macOS assume it. */
static inline integer_lanes lanes_dot(integer_lanes sums, integer_lanes codes,
                                      integer_lanes digits) {
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_s32(sums, (int8x16_t)codes, (int8x16_t)digits);
#else
    int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)codes), vget_low_s8((int8x16_t)digits));
    int16x8_t high = vmull_high_s8((int8x16_t)codes, (int8x16_t)digits);
    return vpadalq_s16(sums, vpaddq_s16(low, high));
#endif
}

static inline integer_lanes lanes_dot_total(integer_lanes sums, int16_t factor) {
    return sums * factor;
}
