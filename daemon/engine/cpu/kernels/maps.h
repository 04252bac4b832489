/* The elementwise functions that ops share. Operands are a, b and c; floats unless the name says
 * otherwise. Comparisons give 0 or 1, and integer arithmetic wraps. */
#pragma once

#include "daemon/engine/cpu/kernels/kernel.h"

typedef enum {
    MAP_NONE,
    MAP_MOVE,       /* Any word. */
    MAP_SELECT,     /* a ? b : c, for any words b and c. */
    MAP_ROUND_HALF, /* To the nearest float16, still held as a float. */

    MAP_ADD,
    MAP_SUBTRACT,
    MAP_MULTIPLY,
    MAP_DIVIDE,
    MAP_FLOOR_DIVIDE,
    MAP_MODULO,
    MAP_POWER,
    MAP_MAXIMUM,
    MAP_MINIMUM,
    MAP_MULTIPLY_ADD, /* a * b + c */
    MAP_CLIP,         /* a, between b and c */
    MAP_EQUAL,
    MAP_NOT_EQUAL,
    MAP_LESS,
    MAP_LESS_EQUAL,

    MAP_ABS,
    MAP_SIGN,
    MAP_FLOOR,
    MAP_CEIL,
    MAP_ROUND, /* Ties to even. */
    MAP_SQRT,
    MAP_RSQRT,
    MAP_EXP,
    MAP_EXP2,
    MAP_LOG,
    MAP_ERF,
    MAP_SIN,
    MAP_COS,
    MAP_TAN,
    MAP_ASIN,
    MAP_ACOS,
    MAP_ATAN,
    MAP_SINH,
    MAP_COSH,
    MAP_TANH,
    MAP_ATANH,

    MAP_RELU,
    MAP_LEAKY_RELU, /* a, or a * b where that is negative */
    MAP_SIGMOID,
    MAP_SILU,
    MAP_GELU,
    MAP_GELU_TANH,
    MAP_GELU_SIGMOID,

    MAP_INTEGER_ADD,
    MAP_INTEGER_SUBTRACT,
    MAP_INTEGER_MULTIPLY,
    MAP_INTEGER_DIVIDE, /* Toward zero. These three give 0 for a divisor of 0. */
    MAP_INTEGER_FLOOR_DIVIDE,
    MAP_INTEGER_MODULO,
    MAP_INTEGER_POWER,
    MAP_INTEGER_MAXIMUM,
    MAP_INTEGER_MINIMUM,
    MAP_INTEGER_ABS,
    MAP_INTEGER_SIGN,
    MAP_INTEGER_AND,
    MAP_INTEGER_OR,
    MAP_INTEGER_EQUAL,
    MAP_INTEGER_NOT_EQUAL,
    MAP_INTEGER_LESS,
    MAP_INTEGER_LESS_EQUAL,

    MAP_TO_FLOAT,
    MAP_TO_INTEGER, /* As truncate_to_integer(). */

    /* Between words and the narrower elements at ports. */
    MAP_LOAD_HALF,
    MAP_LOAD_BOOL,
    MAP_LOAD_INT8,
    MAP_LOAD_UINT8,
    MAP_LOAD_INT16,
    MAP_LOAD_UINT16,
    MAP_STORE_HALF,
    MAP_STORE_8_BITS,
    MAP_STORE_16_BITS,
    MAP_COUNT
} map_id;

/* The fastest form of it on this processor. NULL for MAP_NONE. */
map_kernel *map_of(map_id id);

/* These define a map from an expression in `a`, or in `a` and `b`. */
#define DEFINE_UNARY_MAP(name, out_type, in_type, expression)                                      \
    static void name(size_t count, void *out, const void *const *in) {                             \
        const in_type *first = in[0];                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            in_type a = first[i];                                                                  \
            ((out_type *)out)[i] = (out_type)(expression);                                         \
        }                                                                                          \
    }

#define DEFINE_BINARY_MAP(name, out_type, in_type, expression)                                     \
    static void name(size_t count, void *out, const void *const *in) {                             \
        const in_type *first = in[0];                                                              \
        const in_type *second = in[1];                                                             \
        for (size_t i = 0; i < count; i++) {                                                       \
            in_type a = first[i];                                                                  \
            in_type b = second[i];                                                                 \
            ((out_type *)out)[i] = (out_type)(expression);                                         \
        }                                                                                          \
    }
