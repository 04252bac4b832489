/* Ops that are a short formula in others. */
#include <math.h>

#include "daemon/import/rewrites/recipes.h"
#include "proto/base/half.h"

/* A bool mask says where to attend. As numbers, it is 0 there and very low elsewhere, but finite,
 * since the Neural Engine's arithmetic on infinities is not IEEE's. */
static mil_variable *additive_mask(rewriter *pass, mil_variable *mask) {
    if (!mask)
        return NULL;
    mil_variable *numbers = emit_cast(pass, mask, MIL_FP16);
    if (mask->type.dtype != MIL_BOOL)
        return numbers;
    return emit_with_number(pass, "mul", emit_with_number(pass, "sub", numbers, 1), HALF_MAX);
}

/* The query is scaled, not the scores, which keeps their sums small. */
mil_variable *rewrite_attention(rewriter *pass, const mil_operation *operation,
                                const target *chip) {
    mil_variable *query = mil_operand(operation, "query");
    mil_type square = operation->outputs[0]->type;
    square.shape[square.rank - 1] = size_from_end(mil_operand(operation, "key"), 2);
    if (!mil_type_is_bounded(&square))
        return NULL;
    query = emit_with_number(pass, "mul", query, 1 / sqrt((double)size_from_end(query, 1)));
    mil_variable *scores = emit_matmul(pass, query, mil_operand(operation, "key"), true);
    scores =
        emit_binary(pass, "add", scores, additive_mask(pass, mil_operand(operation, "attn_mask")));
    scores = rewrite_emit(pass, "softmax", &scores->type,
                          OPERANDS({"x", scores}, {"axis", constant_integer(pass, MIL_INT32, -1)}));
    return emit_matmul(pass, scores, mil_operand(operation, "value"), false);
}

/* From 10 up, softplus is its argument to within float16's precision. */
mil_variable *rewrite_softplus(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    if (operation->origin && x->producer && x->producer->origin == operation->origin &&
        mil_operation_is(x->producer, "minimum"))
        return NULL;
    mil_variable *bounded = emit_with_number(pass, "minimum", x, TARGET_MOST_SOFTPLUS);
    return emit_binary(pass, "maximum", x, emit_unary(pass, "softplus", bounded));
}

mil_variable *rewrite_parametric_softplus(rewriter *pass, const mil_operation *operation,
                                          const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    mil_variable *alpha = emit_by_channel(pass, mil_operand(operation, "alpha"), x);
    mil_variable *beta = emit_by_channel(pass, mil_operand(operation, "beta"), x);
    x = emit_unary(pass, "softplus", emit_binary(pass, "mul", x, beta));
    return emit_binary(pass, "mul", x, alpha);
}

/* Converters write log-softmax as two ops, between which float16 loses every small probability. */
mil_variable *rewrite_log_softmax(rewriter *pass, const mil_operation *operation,
                                  const target *chip) {
    const mil_operation *softmax = mil_operand(operation, "x")->producer;
    if (!softmax || !softmax->is_checked || !mil_operation_is(softmax, "softmax") ||
        operand_number(operation, "epsilon", 0, INFINITY) > HALF_SMALLEST)
        return NULL;
    mil_variable *x = mil_operand(softmax, "x");
    size_t axis = operand_axis(softmax);
    x = emit_binary(pass, "sub", x, emit_reduce(pass, "reduce_max", x, axis));
    mil_variable *sum = emit_reduce(pass, "reduce_sum", emit_unary(pass, "exp", x), axis);
    return emit_binary(pass, "sub", x,
                       emit_like(pass, operation, &sum->type, OPERANDS({"x", sum})));
}

mil_variable *rewrite_pixel_unshuffle(rewriter *pass, const mil_operation *operation,
                                      const target *chip) {
    const mil_type *result = &operation->outputs[0]->type;
    mil_variable *x = mil_operand(operation, "x");
    int64_t factor = operand_integer(operation, "downscale_factor", 0);
    x = emit_reshape(pass, x,
                     SHAPE_OF(x->type.shape[0] * x->type.shape[1], result->shape[2], factor,
                              result->shape[3], factor));
    /* From (plane, row, a, column, b) to (plane, a, b, row, column). */
    x = emit_swap(pass, emit_swap(pass, emit_swap(pass, x, 1, 2), 2, 4), 3, 4);
    return emit_reshape(pass, x, result);
}

mil_variable *rewrite_global_pool(rewriter *pass, const mil_operation *operation,
                                  const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    const char *name = mil_operation_is(operation, "avg_pool") ? "reduce_mean" : "reduce_max";
    for (size_t axis = 2; axis < x->type.rank; axis++) {
        window_range window = operand_window(operation, axis);
        if (window.taps != x->type.shape[axis] || window.before > 0 || window.after > 0)
            return NULL;
        x = emit_reduce(pass, name, x, axis);
    }
    return x;
}

mil_variable *rewrite_identity(rewriter *pass, const mil_operation *operation, const target *chip) {
    return mil_operand(operation, "x");
}

mil_variable *rewrite_shaped_like(rewriter *pass, const mil_operation *operation,
                                  const target *chip) {
    const mil_type *type = &operation->outputs[0]->type;
    if (mil_operation_is(operation, "reshape_like"))
        return emit_reshape(pass, mil_operand(operation, "x"), type);
    mil_variable *value = mil_operand(operation, "value");
    return value && mil_is_constant(value) && type->rank > 0 ? emit_fill(pass, type, value) : NULL;
}
