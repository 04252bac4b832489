/* Ops that are maps: arithmetic, comparisons, logic, casts and the common activations. */
#include <string.h>

#include "daemon/engine/cpu/plan/op.h"

typedef struct {
    map_id on_floats;
    map_id on_integers; /* MAP_NONE: they go through floats. */
    bool gives_bools;
    bool swaps_operands;
} elementwise;

static const cpu_tensor *apply(op_context *op, const cpu_tensor *x, const cpu_tensor *y) {
    const elementwise *how = op_detail(op);
    mil_dtype dtype = how->gives_bools ? MIL_BOOL : x->dtype;
    map_id id = tensor_is_float(x) ? how->on_floats : how->on_integers;
    if (id != MAP_NONE)
        return op_map(op, map_of(id), dtype, x, y, NULL);
    return op_cast(op, op_apply(op, how->on_floats, op_cast(op, x, MIL_FP32), NULL), dtype);
}

static const cpu_tensor *input_like(op_context *op, const char *name, const cpu_tensor *like) {
    const cpu_tensor *x = op_input(op, name);
    if (x->dtype != like->dtype)
        op_invalid(op, "`%s` is %s, but the other operand is %s; cast one of them", name,
                   mil_dtype_name(x->dtype), mil_dtype_name(like->dtype));
    return x;
}

static void plan_unary(op_context *op) {
    op_result(op, apply(op, op_input(op, "x"), NULL));
}

static void plan_binary(op_context *op) {
    const elementwise *how = op_detail(op);
    const cpu_tensor *x = op_input(op, "x");
    const cpu_tensor *y = input_like(op, "y", x);
    op_result(op, how->swaps_operands ? apply(op, y, x) : apply(op, x, y));
}

static void plan_square(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    op_result(op, apply(op, x, x));
}

/* Normalisations raise to a few fixed powers, which are far cheaper without powf(). */
static void plan_pow(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    const cpu_tensor *y = input_like(op, "y", x);
    bool is_fixed = tensor_is_float(y) && y->count == 1 && y->shape.rank <= x->shape.rank &&
                    mil_constant_operand(op_operation(op), "y");
    float exponent = is_fixed ? op_number(op, "y") : 0;
    if (exponent == 2)
        op_result(op, op_apply(op, MAP_MULTIPLY, x, x));
    else if (exponent == 3)
        op_result(op, op_apply(op, MAP_MULTIPLY, op_apply(op, MAP_MULTIPLY, x, x), x));
    else if (exponent == 0.5F || exponent == -0.5F)
        op_result(op, op_apply(op, exponent > 0 ? MAP_SQRT : MAP_RSQRT, x, NULL));
    else
        op_result(op, apply(op, x, y));
}

static const cpu_tensor *bools(op_context *op, const char *name) {
    const cpu_tensor *x = op_input(op, name);
    if (x->dtype != MIL_BOOL)
        op_invalid(op, "`%s` must be bool, not %s", name, mil_dtype_name(x->dtype));
    return x;
}

static void plan_logical(op_context *op) {
    const cpu_tensor *x = bools(op, "x");
    op_result(op, apply(op, x, bools(op, "y")));
}

static void plan_logical_not(op_context *op) {
    const cpu_tensor *x = bools(op, "x");
    op_result(op, op_apply(op, MAP_INTEGER_EQUAL, x, op_scalar(op, MIL_BOOL, 0)));
}

static void plan_select(op_context *op) {
    const cpu_tensor *condition = op_cast(op, op_input(op, "cond"), MIL_BOOL);
    const cpu_tensor *a = op_input(op, "a");
    op_result(op, op_map(op, map_of(MAP_SELECT), a->dtype, condition, a, input_like(op, "b", a)));
}

static const cpu_tensor *parameter(op_context *op, const char *name) {
    return op_scalar(op, MIL_FP32, op_number(op, name));
}

static const cpu_tensor *plus_epsilon(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    return op_apply(op, MAP_ADD, x, parameter(op, "epsilon"));
}

static void plan_with_epsilon(op_context *op) {
    op_result(op, apply(op, plus_epsilon(op), NULL));
}

static void plan_inverse(op_context *op) {
    const cpu_tensor *x = plus_epsilon(op);
    op_result(op, op_apply(op, MAP_DIVIDE, op_scalar(op, x->dtype, 1), x));
}

static void plan_leaky_relu(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_result(op, op_apply(op, MAP_LEAKY_RELU, x, parameter(op, "alpha")));
}

/* A bound for x, of its kind, that may itself be computed. */
static const cpu_tensor *bound(op_context *op, const char *name, const cpu_tensor *x) {
    const cpu_tensor *given = op_input(op, name);
    return tensor_is_float(given) == tensor_is_float(x) ? given : op_cast(op, given, x->dtype);
}

static void plan_threshold(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    op_result(op, apply(op, x, bound(op, "alpha", x)));
}

static void plan_clip(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    const cpu_tensor *low = bound(op, "alpha", x);
    const cpu_tensor *high = bound(op, "beta", x);
    if (tensor_is_float(x))
        op_result(op, op_map(op, map_of(MAP_CLIP), x->dtype, x, low, high));
    else
        op_result(
            op, op_apply(op, MAP_INTEGER_MINIMUM, op_apply(op, MAP_INTEGER_MAXIMUM, x, low), high));
}

static void plan_activation(op_context *op) {
    op_result(op, apply(op, op_floats(op, "x"), NULL));
}

static void plan_gelu(op_context *op) {
    static const char *const modes[] = {"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION",
                                        NULL};
    static const map_id maps[] = {MAP_GELU, MAP_GELU_TANH, MAP_GELU_SIGMOID};
    map_id id = maps[op_choice(op, "mode", modes)];
    op_result(op, op_apply(op, id, op_floats(op, "x"), NULL));
}

DEFINE_UNARY_MAP(wrap_int8, int32_t, int32_t, (int8_t)a)
DEFINE_UNARY_MAP(wrap_uint8, int32_t, int32_t, (uint8_t)a)
DEFINE_UNARY_MAP(wrap_int16, int32_t, int32_t, (int16_t)a)
DEFINE_UNARY_MAP(wrap_uint16, int32_t, int32_t, (uint16_t)a)

static const cpu_tensor *cast_to_float(op_context *op, const cpu_tensor *x, mil_dtype dtype) {
    if (!tensor_is_float(x))
        x = op_map(op, map_of(MAP_TO_FLOAT), MIL_FP32, x, NULL, NULL);
    /* From float16 too, since a chain may have kept more precision than that. */
    if (dtype == MIL_FP16 || x->dtype == MIL_FP16)
        return op_map(op, map_of(MAP_ROUND_HALF), dtype, x, NULL, NULL);
    return op_retype(op, x, dtype);
}

const cpu_tensor *op_cast(op_context *op, const cpu_tensor *x, mil_dtype dtype) {
    static map_kernel *const wraps[MIL_DTYPE_COUNT] = {[MIL_INT8] = wrap_int8,
                                                       [MIL_UINT8] = wrap_uint8,
                                                       [MIL_INT16] = wrap_int16,
                                                       [MIL_UINT16] = wrap_uint16};
    if (x->dtype == dtype)
        return x;
    if (dtype == MIL_FP16 || dtype == MIL_FP32)
        return cast_to_float(op, x, dtype);
    if (dtype != MIL_BOOL && dtype != MIL_INT32 && !wraps[dtype])
        op_unsupported(op, "it converts to %s", mil_dtype_name(dtype));
    if (x->dtype == MIL_FP16)
        x = cast_to_float(op, x, MIL_FP32);
    if (dtype == MIL_BOOL)
        return op_map(op, map_of(tensor_is_float(x) ? MAP_NOT_EQUAL : MAP_INTEGER_NOT_EQUAL), dtype,
                      x, op_scalar(op, x->dtype, 0), NULL);
    if (tensor_is_float(x))
        x = op_map(op, map_of(MAP_TO_INTEGER), MIL_INT32, x, NULL, NULL);
    return wraps[dtype] ? op_map(op, wraps[dtype], dtype, x, NULL, NULL) : op_retype(op, x, dtype);
}

static void plan_cast(op_context *op) {
    const char *name = op_string(op, "dtype");
    mil_dtype dtype;
    if (!mil_dtype_from_name(name, strlen(name), &dtype))
        op_invalid(op, "`dtype` must name a type, such as \"fp16\", not \"%s\"", name);
    op_result(op, op_cast(op, op_input(op, "x"), dtype));
}

#define HOW(...) .detail = (&(const elementwise){.on_floats = __VA_ARGS__})
#define COMPARISON(name, swaps) HOW(MAP_##name, MAP_INTEGER_##name, true, swaps)

const op_row elementwise_ops[] = {
    {"add", plan_binary, HOW(MAP_ADD, MAP_INTEGER_ADD)},
    {"sub", plan_binary, HOW(MAP_SUBTRACT, MAP_INTEGER_SUBTRACT)},
    {"mul", plan_binary, HOW(MAP_MULTIPLY, MAP_INTEGER_MULTIPLY)},
    {"real_div", plan_binary, HOW(MAP_DIVIDE, MAP_INTEGER_DIVIDE)},
    {"floor_div", plan_binary, HOW(MAP_FLOOR_DIVIDE, MAP_INTEGER_FLOOR_DIVIDE)},
    {"mod", plan_binary, HOW(MAP_MODULO, MAP_INTEGER_MODULO)},
    {"maximum", plan_binary, HOW(MAP_MAXIMUM, MAP_INTEGER_MAXIMUM)},
    {"minimum", plan_binary, HOW(MAP_MINIMUM, MAP_INTEGER_MINIMUM)},
    {"pow", plan_pow, HOW(MAP_POWER, MAP_INTEGER_POWER)},
    {"square", plan_square, HOW(MAP_MULTIPLY, MAP_INTEGER_MULTIPLY)},

    {"equal", plan_binary, COMPARISON(EQUAL, false)},
    {"not_equal", plan_binary, COMPARISON(NOT_EQUAL, false)},
    {"less", plan_binary, COMPARISON(LESS, false)},
    {"less_equal", plan_binary, COMPARISON(LESS_EQUAL, false)},
    {"greater", plan_binary, COMPARISON(LESS, true)},
    {"greater_equal", plan_binary, COMPARISON(LESS_EQUAL, true)},
    {"logical_and", plan_logical, HOW(MAP_NONE, MAP_INTEGER_AND)},
    {"logical_or", plan_logical, HOW(MAP_NONE, MAP_INTEGER_OR)},
    {"logical_xor", plan_logical, HOW(MAP_NONE, MAP_INTEGER_NOT_EQUAL)},
    {"logical_not", .plan = plan_logical_not},
    {"select", .plan = plan_select},
    {"cast", plan_cast, .only_moves = true},

    {"abs", plan_unary, HOW(MAP_ABS, MAP_INTEGER_ABS)},
    {"sign", plan_unary, HOW(MAP_SIGN, MAP_INTEGER_SIGN)},
    {"floor", plan_unary, HOW(MAP_FLOOR, MAP_MOVE)},
    {"ceil", plan_unary, HOW(MAP_CEIL, MAP_MOVE)},
    {"round", plan_unary, HOW(MAP_ROUND, MAP_MOVE)},
    {"sqrt", plan_unary, HOW(MAP_SQRT)},
    {"exp", plan_unary, HOW(MAP_EXP)},
    {"exp2", plan_unary, HOW(MAP_EXP2)},
    {"erf", plan_unary, HOW(MAP_ERF)},
    {"sin", plan_unary, HOW(MAP_SIN)},
    {"cos", plan_unary, HOW(MAP_COS)},
    {"tan", plan_unary, HOW(MAP_TAN)},
    {"asin", plan_unary, HOW(MAP_ASIN)},
    {"acos", plan_unary, HOW(MAP_ACOS)},
    {"atan", plan_unary, HOW(MAP_ATAN)},
    {"sinh", plan_unary, HOW(MAP_SINH)},
    {"cosh", plan_unary, HOW(MAP_COSH)},
    {"tanh", plan_unary, HOW(MAP_TANH)},
    {"atanh", plan_unary, HOW(MAP_ATANH)},
    {"log", plan_with_epsilon, HOW(MAP_LOG)},
    {"rsqrt", plan_with_epsilon, HOW(MAP_RSQRT)},
    {"inverse", plan_inverse, HOW(MAP_DIVIDE)},
    {"threshold", plan_threshold, HOW(MAP_MAXIMUM, MAP_INTEGER_MAXIMUM)},
    {"clip", .plan = plan_clip},

    {"relu", plan_activation, HOW(MAP_RELU)},
    {"sigmoid", plan_activation, HOW(MAP_SIGMOID)},
    {"silu", plan_activation, HOW(MAP_SILU)},
    {"leaky_relu", plan_leaky_relu, HOW(MAP_LEAKY_RELU)},
    {"gelu", .plan = plan_gelu},
    {0},
};
