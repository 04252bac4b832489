/* The maps that go one element at a time; the rest are in vector_maps.c. */
#include "daemon/engine/cpu/kernels/maps.h"

#include <math.h>
#include <string.h>

#include "daemon/engine/cpu/kernels/vector.h"
#include "proto/base/half.h"

/* The remainder that has the divisor's sign. */
static float floored_remainder(float a, float b) {
    float rest = fmodf(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* In 64 bits, where INT32_MIN / -1 does not trap. */
static int64_t floored_quotient(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static uint32_t wrapping_power(int32_t base, int32_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint32_t result = 1;
    uint32_t square = (uint32_t)base;
    for (uint32_t bits = (uint32_t)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result *= square;
        square *= square;
    }
    return result;
}

DEFINE_BINARY_MAP(floor_divide, float, float, floorf(a / b))
DEFINE_BINARY_MAP(modulo, float, float, floored_remainder(a, b))
DEFINE_BINARY_MAP(power, float, float, powf(a, b))
DEFINE_UNARY_MAP(sign, float, float, isnan(a) ? a : (float)((a > 0) - (a < 0)))
DEFINE_UNARY_MAP(round_down, float, float, floorf(a))
DEFINE_UNARY_MAP(round_upward, float, float, ceilf(a))
DEFINE_UNARY_MAP(round_to_even, float, float, nearbyintf(a))
DEFINE_UNARY_MAP(power_of_two, float, float, exp2f(a))
DEFINE_UNARY_MAP(logarithm, float, float, logf(a))
DEFINE_UNARY_MAP(sine, float, float, sinf(a))
DEFINE_UNARY_MAP(cosine, float, float, cosf(a))
DEFINE_UNARY_MAP(tangent, float, float, tanf(a))
DEFINE_UNARY_MAP(arc_sine, float, float, asinf(a))
DEFINE_UNARY_MAP(arc_cosine, float, float, acosf(a))
DEFINE_UNARY_MAP(arc_tangent, float, float, atanf(a))
DEFINE_UNARY_MAP(hyperbolic_sine, float, float, sinhf(a))
DEFINE_UNARY_MAP(hyperbolic_cosine, float, float, coshf(a))
DEFINE_UNARY_MAP(hyperbolic_arc_tangent, float, float, atanhf(a))

DEFINE_BINARY_MAP(integer_add, uint32_t, uint32_t, a + b)
DEFINE_BINARY_MAP(integer_subtract, uint32_t, uint32_t, a - b)
DEFINE_BINARY_MAP(integer_multiply, uint32_t, uint32_t, (a * b))
DEFINE_BINARY_MAP(integer_divide, uint32_t, int32_t, b ? (int64_t)a / b : 0)
DEFINE_BINARY_MAP(integer_floor_divide, uint32_t, int32_t, b ? floored_quotient(a, b) : 0)
DEFINE_BINARY_MAP(integer_modulo, uint32_t, int32_t, b ? a - floored_quotient(a, b) * b : 0)
DEFINE_BINARY_MAP(integer_power, uint32_t, int32_t, wrapping_power(a, b))
DEFINE_BINARY_MAP(integer_maximum, int32_t, int32_t, a > b ? a : b)
DEFINE_BINARY_MAP(integer_minimum, int32_t, int32_t, a < b ? a : b)
DEFINE_UNARY_MAP(integer_abs, uint32_t, int32_t, a < 0 ? -(int64_t)a : a)
DEFINE_UNARY_MAP(integer_sign, int32_t, int32_t, (a > 0) - (a < 0))
DEFINE_BINARY_MAP(integer_and, int32_t, int32_t, (a & b))
DEFINE_BINARY_MAP(integer_or, int32_t, int32_t, a | b)
DEFINE_BINARY_MAP(integer_equal, int32_t, int32_t, a == b)
DEFINE_BINARY_MAP(integer_not_equal, int32_t, int32_t, a != b)
DEFINE_BINARY_MAP(integer_less, int32_t, int32_t, a < b)
DEFINE_BINARY_MAP(integer_less_equal, int32_t, int32_t, a <= b)

DEFINE_UNARY_MAP(to_float, float, int32_t, a)
DEFINE_UNARY_MAP(to_integer, int32_t, float, truncate_to_integer(a))
DEFINE_UNARY_MAP(load_bool, int32_t, uint8_t, a != 0)
DEFINE_UNARY_MAP(load_int8, int32_t, int8_t, a)
DEFINE_UNARY_MAP(load_uint8, int32_t, uint8_t, a)
DEFINE_UNARY_MAP(load_int16, int32_t, int16_t, a)
DEFINE_UNARY_MAP(load_uint16, int32_t, uint16_t, a)
DEFINE_UNARY_MAP(store_8_bits, uint8_t, int32_t, a)
DEFINE_UNARY_MAP(store_16_bits, uint16_t, int32_t, a)

static void copy(size_t count, void *out, const void *const *in) {
    if (out != in[0])
        memcpy(out, in[0], count * sizeof(cpu_word));
}

static void load_half(size_t count, void *out, const void *const *in) {
    floats_from_halves(out, in[0], count);
}

static void store_half(size_t count, void *out, const void *const *in) {
    halves_from_floats(out, in[0], count);
}

static map_kernel *const scalar_maps[MAP_COUNT] = {
    [MAP_MOVE] = copy,
    [MAP_FLOOR_DIVIDE] = floor_divide,
    [MAP_MODULO] = modulo,
    [MAP_POWER] = power,
    [MAP_SIGN] = sign,
    [MAP_FLOOR] = round_down,
    [MAP_CEIL] = round_upward,
    [MAP_ROUND] = round_to_even,
    [MAP_EXP2] = power_of_two,
    [MAP_LOG] = logarithm,
    [MAP_SIN] = sine,
    [MAP_COS] = cosine,
    [MAP_TAN] = tangent,
    [MAP_ASIN] = arc_sine,
    [MAP_ACOS] = arc_cosine,
    [MAP_ATAN] = arc_tangent,
    [MAP_SINH] = hyperbolic_sine,
    [MAP_COSH] = hyperbolic_cosine,
    [MAP_ATANH] = hyperbolic_arc_tangent,
    [MAP_INTEGER_ADD] = integer_add,
    [MAP_INTEGER_SUBTRACT] = integer_subtract,
    [MAP_INTEGER_MULTIPLY] = integer_multiply,
    [MAP_INTEGER_DIVIDE] = integer_divide,
    [MAP_INTEGER_FLOOR_DIVIDE] = integer_floor_divide,
    [MAP_INTEGER_MODULO] = integer_modulo,
    [MAP_INTEGER_POWER] = integer_power,
    [MAP_INTEGER_MAXIMUM] = integer_maximum,
    [MAP_INTEGER_MINIMUM] = integer_minimum,
    [MAP_INTEGER_ABS] = integer_abs,
    [MAP_INTEGER_SIGN] = integer_sign,
    [MAP_INTEGER_AND] = integer_and,
    [MAP_INTEGER_OR] = integer_or,
    [MAP_INTEGER_EQUAL] = integer_equal,
    [MAP_INTEGER_NOT_EQUAL] = integer_not_equal,
    [MAP_INTEGER_LESS] = integer_less,
    [MAP_INTEGER_LESS_EQUAL] = integer_less_equal,
    [MAP_TO_FLOAT] = to_float,
    [MAP_TO_INTEGER] = to_integer,
    [MAP_LOAD_HALF] = load_half,
    [MAP_LOAD_BOOL] = load_bool,
    [MAP_LOAD_INT8] = load_int8,
    [MAP_LOAD_UINT8] = load_uint8,
    [MAP_LOAD_INT16] = load_int16,
    [MAP_LOAD_UINT16] = load_uint16,
    [MAP_STORE_HALF] = store_half,
    [MAP_STORE_8_BITS] = store_8_bits,
    [MAP_STORE_16_BITS] = store_16_bits,
};

map_kernel *map_of(map_id id) {
    return scalar_maps[id] ? scalar_maps[id] : vector_kernels()->maps[id];
}
