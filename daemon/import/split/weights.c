#include "daemon/import/split/weights.h"

#include <string.h>

#include "daemon/import/excerpts/constants.h"
#include "daemon/import/passes/operands.h"

enum {
    UINT8_MIDDLE = 128,
    LARGEST_PARAMETER = 64 /* Elements. Such constants are computed even for a check. */
};

/* Every 4-bit integer fits a signed byte as it is, and an unsigned byte does less 128. The zero
 * point moves with the data, so their differences stay. A NULL value is all zeros. */
static mil_value *as_signed_bytes(mil_program *program, mil_value *value, mil_type type,
                                  mil_dtype of_data, bool skips_weights) {
    type.dtype = MIL_INT8;
    if (value && of_data == MIL_INT8 && mil_type_equal(&type, &value->type))
        return value;
    if (value && (!value->data || skips_weights))
        return constants_absent(program, &type);
    int64_t shift = of_data == MIL_UINT8 ? UINT8_MIDDLE : 0;
    void *bytes;
    mil_value *converted = mil_tensor_new(program, &type, &bytes);
    for (size_t i = 0, count = mil_type_count(&type); i < count; i++)
        ((int8_t *)bytes)[i] = (int8_t)((value ? mil_value_integer(value, i) : 0) - shift);
    return converted;
}

/* As a scalar, or as a vector along the first axis. */
static mil_type flattened(const mil_value *value) {
    size_t count = mil_type_count(&value->type);
    return (mil_type){.dtype = value->type.dtype, .rank = count > 1, {(int64_t)count}};
}

static mil_value *operand_value(const mil_operation *operation, const char *name,
                                const char *other) {
    const mil_variable *found = mil_operand(operation, name);
    found = found ? found : mil_operand(operation, other);
    return found ? found->value : NULL;
}

/* The one quantised form that has run on every chip: signed bytes, scaled along the first axis. */
static mil_variable *emit_quantised(rewriter *pass, const mil_variable *constant,
                                    bool skips_weights) {
    mil_builder *builder = &pass->builder;
    mil_value *data = operand_value(constant->producer, "quantized_data", "data");
    mil_value *zero = operand_value(constant->producer, "zero_point", "offset");
    mil_value *scale = arena_allocate(&builder->program->arena, 1, sizeof *scale);
    *scale = *mil_constant_operand(constant->producer, "scale");
    scale->type = flattened(scale);
    mil_dtype dtype = data->type.dtype;
    data = as_signed_bytes(builder->program, data, data->type, dtype, skips_weights);
    zero = as_signed_bytes(builder->program, zero, flattened(zero ? zero : scale), dtype, false);
    return rewrite_emit(pass, "constexpr_affine_dequantize", &constant->type,
                        OPERANDS({"quantized_data", mil_inline_new(builder, data)},
                                 {"zero_point", mil_inline_new(builder, zero)},
                                 {"scale", mil_inline_new(builder, scale)},
                                 {"axis", constant_integer(pass, MIL_INT32, 0)}));
}

static mil_variable *emit_compressed(rewriter *pass, const mil_variable *constant,
                                     bool skips_weights) {
    const mil_operation *source = constant->producer;
    bool is_quantised = mil_operand(source, "scale");
    operand operands[MIL_MAX_ARGUMENTS + 1] = {{0}};
    for (size_t i = 0; !is_quantised && i < source->argument_count; i++) {
        const mil_argument *argument = &source->arguments[i];
        operands[i] = (operand){argument->name,
                                mil_inline_new(&pass->builder, argument->variables[0]->value)};
    }
    pass->original = source;
    mil_variable *result = is_quantised
                               ? emit_quantised(pass, constant, skips_weights)
                               : rewrite_emit(pass, source->name, &constant->type, operands);
    /* Apple takes the operands of the forms from before ios18 only as attributes. */
    for (size_t i = 0; i < result->producer->argument_count; i++)
        result->producer->arguments[i].is_attribute = is_quantised || mil_operand(source, "shape");
    return result;
}

mil_variable *weights_for_ane(cloner *copier, mil_variable *constant, const weight_request *wanted,
                              error_info *error) {
    mil_program *program = copier->to.builder.program;
    if (mil_operation_is_constexpr(constant->producer)) {
        const target_rule *objection = target_objection(wanted->chip, constant->producer);
        if (!objection || strcmp(objection->name, "weight-type") == 0)
            return emit_compressed(&copier->to, constant, wanted->skips_weights);
    }
    if (wanted->skips_weights && mil_type_count(&constant->type) > LARGEST_PARAMETER)
        constant->value = constants_absent(program, &constant->type);
    if (!constants_compute(program, wanted->source, constant, error))
        return NULL;
    return mil_inline_new(&copier->to.builder, constant->value);
}
