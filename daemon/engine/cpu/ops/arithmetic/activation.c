/* The less common activations. The common ones are in elementwise.c. */
#include <math.h>

#include "daemon/engine/cpu/ops/compose.h"

DEFINE_BINARY_MAP(elu, float, float, a > 0 ? a : b * expm1f(a))
DEFINE_BINARY_MAP(thresholded_relu, float, float, a < b ? 0 : a)
DEFINE_UNARY_MAP(softplus, float, float, log1pf(expf(-fabsf(a))) + fmaxf(a, 0))
DEFINE_UNARY_MAP(softsign, float, float, isinf(a) ? copysignf(1, a) : a / (1 + fabsf(a)))

static const cpu_tensor *scalar(op_context *op, const char *name) {
    return op_value(op, name, MIL_FP32);
}

static const cpu_tensor *per_channel(op_context *op, const char *name, const cpu_tensor *x) {
    op_require_rank(op, "x", x, 2, CPU_MAX_RANK);
    return op_along_axis(op, op_floats(op, name), x, 1);
}

static const cpu_tensor *from_zero_to(op_context *op, const cpu_tensor *x, double most) {
    return op_apply_number(op, MAP_MINIMUM, op_apply(op, MAP_RELU, x, NULL), most);
}

static const cpu_tensor *linear_activation(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    x = op_apply(op, MAP_MULTIPLY, x, scalar(op, "alpha"));
    return op_apply(op, MAP_ADD, x, scalar(op, "beta"));
}

static void plan_linear_activation(op_context *op) {
    op_result(op, linear_activation(op));
}

static void plan_sigmoid_hard(op_context *op) {
    op_result(op, from_zero_to(op, linear_activation(op), 1));
}

static void plan_relu6(op_context *op) {
    op_result(op, from_zero_to(op, op_floats(op, "x"), 6));
}

static void plan_clamped_relu(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    x = op_apply(op, MAP_LEAKY_RELU, x, scalar(op, "alpha"));
    op_result(op, op_apply(op, MAP_MINIMUM, x, scalar(op, "beta")));
}

static void plan_prelu(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_result(op, op_apply(op, MAP_LEAKY_RELU, x, per_channel(op, "alpha", x)));
}

static void plan_scaled_tanh(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    x = op_apply(op, MAP_TANH, op_apply(op, MAP_MULTIPLY, x, scalar(op, "beta")), NULL);
    op_result(op, op_apply(op, MAP_MULTIPLY, x, scalar(op, "alpha")));
}

static void plan_softplus_parametric(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    x = op_apply(op, MAP_MULTIPLY, x, per_channel(op, "beta", x));
    x = op_map(op, softplus, x->dtype, x, NULL, NULL);
    op_result(op, op_apply(op, MAP_MULTIPLY, x, per_channel(op, "alpha", x)));
}

typedef struct {
    map_kernel *map;
    bool takes_alpha;
} single_map;

static void plan_single_map(op_context *op) {
    const single_map *how = op_detail(op);
    const cpu_tensor *x = op_floats(op, "x");
    const cpu_tensor *alpha = how->takes_alpha ? scalar(op, "alpha") : NULL;
    op_result(op, op_map(op, how->map, x->dtype, x, alpha, NULL));
}

#define SINGLE_MAP(...) plan_single_map, .detail = (&(const single_map){__VA_ARGS__})

const op_row activation_ops[] = {
    {"clamped_relu", plan_clamped_relu},
    {"elu", SINGLE_MAP(elu, .takes_alpha = true)},
    {"linear_activation", plan_linear_activation},
    {"prelu", plan_prelu},
    {"relu6", plan_relu6},
    {"scaled_tanh", plan_scaled_tanh},
    {"sigmoid_hard", plan_sigmoid_hard},
    {"softplus", SINGLE_MAP(softplus)},
    {"softplus_parametric", plan_softplus_parametric},
    {"softsign", SINGLE_MAP(softsign)},
    {"thresholded_relu", SINGLE_MAP(thresholded_relu, .takes_alpha = true)},
    {0},
};
