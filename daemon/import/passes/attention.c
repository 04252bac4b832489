#include "daemon/import/passes/attention.h"

#include <float.h>
#include <math.h>

#include "daemon/import/passes/rewrite.h"
#include "proto/base/half.h"

/* Finite, since the Neural Engine's arithmetic on infinities is not IEEE's. */
static double masked_score(mil_dtype dtype) {
    return dtype == MIL_FP16 ? -HALF_MAX : -FLT_MAX / 2;
}

static mil_value *fold_mask(mil_program *program, const mil_value *mask, const mil_type *type) {
    void *data;
    mil_value *folded = mil_tensor_new(program, type, &data);
    for (size_t i = 0; i < mil_type_count(type); i++) {
        if (!mil_value_integer(mask, i))
            mil_element_set_number(type->dtype, data, i, masked_score(type->dtype));
    }
    return folded;
}

/* A bool mask says where to attend. As numbers, it is 0 there and very low elsewhere. `folded` has
 * what each constant mask became, by variable index, since all layers tend to share one. */
static mil_variable *additive_mask(rewriter *pass, mil_variable *mask, mil_dtype dtype,
                                   mil_value **folded) {
    if (mask->type.dtype == dtype)
        return mask;
    mil_type type = mask->type;
    type.dtype = dtype;
    if (mask->type.dtype != MIL_BOOL)
        return rewrite_emit(
            pass, "cast", &type,
            OPERANDS({"x", mask}, {"dtype", constant_string(pass, mil_dtype_name(dtype))}));
    if (!mask->value || !mask->value->data)
        return rewrite_emit(pass, "select", &type,
                            OPERANDS({"cond", mask}, {"a", constant_number(pass, dtype, 0)},
                                     {"b", constant_number(pass, dtype, masked_score(dtype))}));
    if (!folded[mask->index] || folded[mask->index]->type.dtype != dtype)
        folded[mask->index] = fold_mask(pass->builder.program, mask->value, &type);
    return mil_inline_new(&pass->builder, folded[mask->index]);
}

static bool is_matrices(const mil_variable *variable) {
    return variable && variable->type.kind == MIL_TENSOR && variable->type.rank >= 2 &&
           mil_dtype_is_float(variable->type.dtype);
}

/* The query is scaled, not the scores, which keeps their sums small. */
static void emit_attention(rewriter *pass, const mil_operation *operation, int64_t head_size,
                           mil_value **folded) {
    mil_variable *query = mil_operand(operation, "query");
    mil_variable *key = mil_operand(operation, "key");
    mil_variable *output = operation->outputs[0];
    mil_dtype dtype = query->type.dtype;
    mil_type square = output->type;
    square.shape[square.rank - 1] = key->type.shape[key->type.rank - 2];
    mil_variable *no = constant_integer(pass, MIL_BOOL, false);
    mil_variable *yes = constant_integer(pass, MIL_BOOL, true);
    mil_variable *scale = constant_number(pass, dtype, 1 / sqrt((double)head_size));
    mil_variable *mask = additive_mask(pass, mil_operand(operation, "attn_mask"), dtype, folded);

    query = rewrite_emit(pass, "mul", &query->type, OPERANDS({"x", query}, {"y", scale}));
    mil_variable *scores =
        rewrite_emit(pass, "matmul", &square,
                     OPERANDS({"x", query}, {"y", key}, {"transpose_x", no}, {"transpose_y", yes}));
    scores = rewrite_emit(pass, "add", &square, OPERANDS({"x", scores}, {"y", mask}));
    scores = rewrite_emit(pass, "softmax", &square,
                          OPERANDS({"x", scores}, {"axis", constant_integer(pass, MIL_INT32, -1)}));
    rewrite_emit_into(pass, "matmul", output,
                      OPERANDS({"x", scores}, {"y", mil_operand(operation, "value")},
                               {"transpose_x", no}, {"transpose_y", no}));
}

static bool is_well_formed(const mil_operation *operation) {
    const mil_variable *key = mil_operand(operation, "key");
    if (operation->output_count != 1 || !is_matrices(operation->outputs[0]) || !is_matrices(key) ||
        !is_matrices(mil_operand(operation, "query")) ||
        !is_matrices(mil_operand(operation, "value")))
        return false;
    mil_type square = operation->outputs[0]->type;
    square.shape[square.rank - 1] = key->type.shape[key->type.rank - 2];
    return mil_type_is_bounded(&square) &&
           mil_operand(operation, "attn_mask")->type.kind == MIL_TENSOR;
}

static bool spell_out(rewriter *pass, mil_operation *operation, void *folded) {
    if (!mil_operation_is(operation, "scaled_dot_product_attention") ||
        !mil_operand(operation, "attn_mask"))
        return rewrite_keep(pass, operation);
    if (!is_well_formed(operation))
        return MIL_FAIL_OPERATION(pass->error, CODE_INVALID_MODEL, pass->builder.program, operation,
                                  "attention needs a float query, key, value and output, each of "
                                  "rank 2 or more, and scores of at most 2^40 elements");
    const mil_type *query = &mil_operand(operation, "query")->type;
    int64_t head_size = query->shape[query->rank - 1];
    if (head_size == MIL_UNKNOWN)
        return rewrite_keep(pass, operation);
    emit_attention(pass, operation, head_size, folded);
    return true;
}

bool attention_spell_out(mil_program *program, mil_function *function, error_info *error) {
    mil_arena scratch = {0};
    mil_value **folded = arena_allocate(&scratch, function->variable_count, sizeof *folded);
    bool is_valid = rewrite_function(program, function, spell_out, folded, error);
    arena_free(&scratch);
    return is_valid;
}
