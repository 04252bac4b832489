/* The maps that go a vector at a time. */
#include "daemon/engine/cpu/kernels/lanes/lanes_math.h"
#include "daemon/engine/cpu/kernels/vector.h"

typedef lanes lanes_function(lanes a, lanes b, lanes c);

/* Once this is inlined, the loads of operands that `function` does not use fall away. */
ALWAYS_INLINE void apply(lanes_function *function, size_t arity, size_t count, float *out,
                         const void *const *in) {
    const float *a = in[0];
    const float *b = in[arity > 1 ? 1 : 0];
    const float *c = in[arity - 1];
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES)
        lanes_store(out + i, function(lanes_load(a + i), lanes_load(b + i), lanes_load(c + i)));
    if (i == count)
        return;
    size_t rest = count - i;
    lanes last = function(lanes_load_part(a + i, rest), lanes_load_part(b + i, rest),
                          lanes_load_part(c + i, rest));
    lanes_store_part(out + i, last, rest);
}

#define DEFINE_VECTOR_MAP(name, arity, expression)                                                 \
    ALWAYS_INLINE lanes name##_lanes(lanes a, lanes b, lanes c) {                                  \
        (void)b;                                                                                   \
        (void)c;                                                                                   \
        return (lanes)(expression);                                                                \
    }                                                                                              \
    static void name(size_t count, void *out, const void *const *in) {                             \
        apply(name##_lanes, arity, count, out, in);                                                \
    }

DEFINE_VECTOR_MAP(choose, 3, lanes_select((integer_lanes)a != 0, b, c))
DEFINE_VECTOR_MAP(round_half, 1, lanes_round_half(a))
DEFINE_VECTOR_MAP(add, 2, a + b)
DEFINE_VECTOR_MAP(subtract, 2, a - b)
DEFINE_VECTOR_MAP(multiply, 2, (a * b))
DEFINE_VECTOR_MAP(divide, 2, a / b)
DEFINE_VECTOR_MAP(maximum, 2, lanes_select(lanes_is_nan(a), a, lanes_max(a, b)))
DEFINE_VECTOR_MAP(minimum, 2, lanes_select(lanes_is_nan(a), a, lanes_min(a, b)))
DEFINE_VECTOR_MAP(multiply_add, 3, (a * b) + c)
DEFINE_VECTOR_MAP(clip, 3, lanes_min(c, lanes_max(b, a)))
DEFINE_VECTOR_MAP(equal, 2, (a == b) & 1)
DEFINE_VECTOR_MAP(not_equal, 2, (a != b) & 1)
DEFINE_VECTOR_MAP(less, 2, (a < b) & 1)
DEFINE_VECTOR_MAP(less_equal, 2, (a <= b) & 1)
DEFINE_VECTOR_MAP(absolute, 1, lanes_abs(a))
DEFINE_VECTOR_MAP(root, 1, lanes_sqrt(a))
DEFINE_VECTOR_MAP(inverse_root, 1, 1 / lanes_sqrt(a))
DEFINE_VECTOR_MAP(exponential, 1, lanes_exp(a))
DEFINE_VECTOR_MAP(error_function, 1, lanes_erf(a))
DEFINE_VECTOR_MAP(hyperbolic_tangent, 1, lanes_tanh(a))
DEFINE_VECTOR_MAP(relu, 1, lanes_max(lanes_of(0), a))
DEFINE_VECTOR_MAP(leaky_relu, 2, lanes_select(a < 0, (a * b), a))
DEFINE_VECTOR_MAP(sigmoid, 1, lanes_sigmoid(a))
DEFINE_VECTOR_MAP(silu, 1, (a * lanes_sigmoid(a)))
DEFINE_VECTOR_MAP(gelu, 1, 0.5F * a * (1 + lanes_erf(a * 0.707106781F)))
/* (1 + tanh(u)) / 2 is sigmoid(2u), and the first factor is 2 * sqrt(2 / pi). */
DEFINE_VECTOR_MAP(gelu_tanh, 1, (a * lanes_sigmoid(1.59576912F * (a + 0.044715F * a * a * a))))
DEFINE_VECTOR_MAP(gelu_sigmoid, 1, (a * lanes_sigmoid(1.702F * a)))

map_kernel *const IN_THIS_SET(maps)[MAP_COUNT] = {
    [MAP_SELECT] = choose,
    [MAP_ROUND_HALF] = round_half,
    [MAP_ADD] = add,
    [MAP_SUBTRACT] = subtract,
    [MAP_MULTIPLY] = multiply,
    [MAP_DIVIDE] = divide,
    [MAP_MAXIMUM] = maximum,
    [MAP_MINIMUM] = minimum,
    [MAP_MULTIPLY_ADD] = multiply_add,
    [MAP_CLIP] = clip,
    [MAP_EQUAL] = equal,
    [MAP_NOT_EQUAL] = not_equal,
    [MAP_LESS] = less,
    [MAP_LESS_EQUAL] = less_equal,
    [MAP_ABS] = absolute,
    [MAP_SQRT] = root,
    [MAP_RSQRT] = inverse_root,
    [MAP_EXP] = exponential,
    [MAP_ERF] = error_function,
    [MAP_TANH] = hyperbolic_tangent,
    [MAP_RELU] = relu,
    [MAP_LEAKY_RELU] = leaky_relu,
    [MAP_SIGMOID] = sigmoid,
    [MAP_SILU] = silu,
    [MAP_GELU] = gelu,
    [MAP_GELU_TANH] = gelu_tanh,
    [MAP_GELU_SIGMOID] = gelu_sigmoid,
};
