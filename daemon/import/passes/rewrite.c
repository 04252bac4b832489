#include "daemon/import/passes/rewrite.h"

static void swap_replaced(const rewriter *pass, mil_variable **variables, size_t count) {
    for (size_t i = 0; pass->replacements && i < count; i++) {
        size_t index = variables[i]->index;
        if (index < pass->replacement_count && pass->replacements[index])
            variables[i] = pass->replacements[index];
    }
}

static bool rewrite_block(rewriter *pass, mil_block *block, rewrite_rule *rule, void *context) {
    mil_operation **operations = block->operations;
    size_t count = block->operation_count;
    block->operations = NULL;
    block->operation_count = 0;
    for (size_t i = 0; i < count; i++) {
        mil_operation *operation = operations[i];
        for (size_t j = 0; j < operation->argument_count; j++)
            swap_replaced(pass, operation->arguments[j].variables, operation->arguments[j].count);
        for (size_t j = 0; j < operation->block_count; j++) {
            if (!rewrite_block(pass, operation->blocks[j], rule, context))
                return false;
        }
        pass->block = block;
        pass->original = operation;
        if (!rule(pass, operation, context))
            return false;
    }
    swap_replaced(pass, block->outputs, block->output_count);
    arena_release(&pass->builder.program->arena, operations, count * sizeof *operations);
    return true;
}

bool rewrite_function(mil_program *program, mil_function *function, rewrite_rule *rule,
                      void *context, error_info *error) {
    rewriter pass = {
        .builder = {program, function},
        .replacement_count = function->variable_count,
        .error = error,
    };
    return rewrite_block(&pass, &function->body, rule, context);
}

bool rewrite_keep(rewriter *pass, mil_operation *operation) {
    mil_append(&pass->builder, pass->block, operation);
    return true;
}

void rewrite_replace(rewriter *pass, const mil_variable *old, mil_variable *replacement) {
    if (!pass->replacements)
        pass->replacements = arena_allocate(&pass->builder.program->arena, pass->replacement_count,
                                            sizeof *pass->replacements);
    pass->replacements[old->index] = replacement;
}

void rewrite_emit_into(rewriter *pass, const char *name, mil_variable *output,
                       const operand *operands) {
    mil_builder *builder = &pass->builder;
    mil_position position = pass->original ? pass->original->position : pass->block->position;
    mil_operation *operation = mil_operation_new(builder, name, position);
    for (; operands->name; operands++) {
        if (operands->variable)
            mil_bind(builder, mil_add_argument(builder, operation, operands->name),
                     operands->variable);
    }
    if (pass->original && pass->original->output_count > 0 && !output->value)
        operation->origin = mil_origin(pass->original);
    operation->is_checked = true;
    output->is_derived = !output->value && mil_reads_only_constants(operation);
    mil_add_output(builder, operation, output);
    rewrite_keep(pass, operation);
}

mil_variable *rewrite_emit(rewriter *pass, const char *name, const mil_type *type,
                           const operand *operands) {
    const char *stem = mil_origin(pass->original)->outputs[0]->name;
    mil_variable *output = mil_variable_new(
        &pass->builder, arena_format(&pass->builder.program->arena, "%s_%s", stem, name), type);
    rewrite_emit_into(pass, name, output, operands);
    return output;
}

static mil_variable *new_constant(rewriter *pass, mil_type type, void **data) {
    return mil_inline_new(&pass->builder, mil_tensor_new(pass->builder.program, &type, data));
}

mil_variable *constant_number(rewriter *pass, mil_dtype dtype, double number) {
    void *data;
    mil_variable *constant = new_constant(pass, (mil_type){.dtype = dtype}, &data);
    mil_element_set_number(dtype, data, 0, number);
    return constant;
}

mil_variable *constant_integer(rewriter *pass, mil_dtype dtype, int64_t integer) {
    void *data;
    mil_variable *constant = new_constant(pass, (mil_type){.dtype = dtype}, &data);
    mil_element_set_integer(dtype, data, 0, (uint64_t)integer);
    return constant;
}

mil_variable *constant_integers(rewriter *pass, const int64_t *integers, size_t count) {
    void *data;
    mil_type type = {.dtype = MIL_INT32, .rank = 1, .shape = {(int64_t)count}};
    mil_variable *constant = new_constant(pass, type, &data);
    for (size_t i = 0; i < count; i++)
        mil_element_set_integer(MIL_INT32, data, i, (uint64_t)integers[i]);
    return constant;
}

mil_variable *constant_string(rewriter *pass, const char *text) {
    void *data;
    mil_variable *constant = new_constant(pass, (mil_type){.dtype = MIL_STRING}, &data);
    *(const char **)data = text;
    return constant;
}
