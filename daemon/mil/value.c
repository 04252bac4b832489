#include "daemon/mil/value.h"

#include <math.h>
#include <string.h>

#include "proto/base/half.h"

enum {
    BF16_FRACTION_BITS = 7,
    BF16_MIN_EXPONENT = -126,
    BF16_SHIFT = 16 /* A bf16 is the high half of a float. */
};

/* Reads the second byte only if the element reaches into it: it may be past the end. */
static uint64_t narrow_element(const uint8_t *bytes, size_t index, unsigned bits) {
    size_t first = index * bits / 8;
    unsigned shift = index * bits % 8;
    unsigned window = bytes[first];
    if (shift + bits > 8)
        window |= (unsigned)bytes[first + 1] << 8;
    return window >> shift & ((1U << bits) - 1);
}

static uint64_t element_bits(const void *data, size_t index, unsigned bits) {
    switch (bits) {
    case 8:
        return ((const uint8_t *)data)[index];
    case 16:
        return ((const uint16_t *)data)[index];
    case 32:
        return ((const uint32_t *)data)[index];
    case 64:
        return ((const uint64_t *)data)[index];
    default:
        return narrow_element(data, index, bits);
    }
}

static float bf16_to_float(uint16_t bf16) {
    uint32_t bits = (uint32_t)bf16 << BF16_SHIFT;
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static uint16_t bf16_from_double(double number) {
    if (isfinite(number)) {
        int exponent = fabs(number) < 0x1p-126 ? BF16_MIN_EXPONENT : ilogb(number);
        int step = exponent - BF16_FRACTION_BITS;
        number = ldexp(nearbyint(ldexp(number, -step)), step);
    }
    float exact = (float)number;
    uint32_t bits;
    memcpy(&bits, &exact, sizeof bits);
    return (uint16_t)(bits >> BF16_SHIFT);
}

static double float_element(mil_dtype dtype, const void *data, size_t index) {
    if (dtype == MIL_FP16)
        return half_to_float(((const uint16_t *)data)[index]);
    if (dtype == MIL_BF16)
        return bf16_to_float(((const uint16_t *)data)[index]);
    return dtype == MIL_FP32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

static int64_t saturate(double number) {
    if (isnan(number))
        return 0;
    if (fabs(number) >= 0x1p63)
        return number < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)number;
}

double mil_element_number(mil_dtype dtype, const void *data, size_t index) {
    if (mil_dtype_is_float(dtype))
        return float_element(dtype, data, index);
    if (dtype == MIL_UINT64)
        return (double)((const uint64_t *)data)[index];
    return (double)mil_element_integer(dtype, data, index);
}

int64_t mil_element_integer(mil_dtype dtype, const void *data, size_t index) {
    if (mil_dtype_is_float(dtype))
        return saturate(float_element(dtype, data, index));
    unsigned width = mil_dtype_bits(dtype);
    uint64_t bits = element_bits(data, index, width);
    if (!mil_dtype_is_signed(dtype))
        return bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (int64_t)((bits ^ sign) - sign);
}

double mil_value_number(const mil_value *value, size_t index) {
    return mil_element_number(value->type.dtype, value->data, index);
}

int64_t mil_value_integer(const mil_value *value, size_t index) {
    return mil_element_integer(value->type.dtype, value->data, index);
}

const char *mil_value_string(const mil_value *value) {
    if (!value || value->type.kind != MIL_TENSOR || value->type.dtype != MIL_STRING)
        return NULL;
    return mil_type_count(&value->type) == 1 ? *(const char *const *)value->data : NULL;
}

void mil_element_set_number(mil_dtype dtype, void *data, size_t index, double number) {
    if (dtype == MIL_FP16)
        ((uint16_t *)data)[index] = half_from_double(number);
    else if (dtype == MIL_BF16)
        ((uint16_t *)data)[index] = bf16_from_double(number);
    else if (dtype == MIL_FP32)
        ((float *)data)[index] = (float)number;
    else
        ((double *)data)[index] = number;
}

void mil_element_set_integer(mil_dtype dtype, void *data, size_t index, uint64_t bits) {
    unsigned width = mil_dtype_bits(dtype);
    uint8_t *first = (uint8_t *)data + index * width / 8;
    if (width >= 8) {
        memcpy(first, &bits, width / 8); /* Every machine that we run on is little-endian. */
        return;
    }
    unsigned shift = index * width % 8;
    unsigned window = (unsigned)(bits & ((1U << width) - 1)) << shift;
    first[0] |= (uint8_t)window;
    if (shift + width > 8)
        first[1] |= (uint8_t)(window >> 8);
}
