#include "proto/base/half.h"

#include <arm_neon.h>

void halves_from_floats(uint16_t *out, const float *in, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        vst1_u16(out + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(in + i))));
    for (; i < count; i++)
        out[i] = vget_lane_u16(vreinterpret_u16_f16(vcvt_f16_f32(vdupq_n_f32(in[i]))), 0);
}

void floats_from_halves(float *out, const uint16_t *in, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        vst1q_f32(out + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(in + i))));
    for (; i < count; i++)
        out[i] = half_to_float(in[i]);
}
