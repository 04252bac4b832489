#include "daemon/import/passes/half_form.h"

#include "daemon/import/passes/rewrite.h"
#include "daemon/import/passes/tidy.h"

static bool is_single(const mil_variable *variable) {
    return variable->type.dtype == MIL_FP32;
}

static bool is_cast(const mil_operation *operation, mil_dtype from, mil_dtype to) {
    const mil_variable *x = mil_operand(operation, "x");
    return mil_operation_is(operation, "cast") && operation->output_count == 1 && x && x->name &&
           x->type.dtype == from && operation->outputs[0]->type.dtype == to;
}

static bool has_single(mil_variable *const *variables, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (is_single(variables[i]))
            return true;
    }
    return false;
}

static bool has_single_port(const mil_block *block) {
    return has_single(block->inputs, block->input_count) ||
           has_single(block->outputs, block->output_count);
}

static bool suits(mil_operation *operation, void *context) {
    const bool *is_port = context;
    if (is_cast(operation, MIL_FP32, MIL_FP16))
        return is_port[mil_operand(operation, "x")->index];
    if (is_cast(operation, MIL_FP16, MIL_FP32))
        return is_port[operation->outputs[0]->index];
    for (size_t i = 0; i < operation->argument_count; i++) {
        if (has_single(operation->arguments[i].variables, operation->arguments[i].count))
            return false;
    }
    for (size_t i = 0; i < operation->block_count; i++) {
        if (has_single_port(operation->blocks[i]))
            return false;
    }
    return !has_single(operation->outputs, operation->output_count);
}

/* Whether the function uses float32 for nothing but casts at its ports. */
static bool function_suits(mil_program *program, const mil_function *function) {
    const mil_block *body = &function->body;
    bool *is_port = arena_allocate(&program->arena, function->variable_count, sizeof *is_port);
    for (size_t i = 0; i < body->input_count; i++)
        is_port[body->inputs[i]->index] = true;
    for (size_t i = 0; i < body->output_count; i++)
        is_port[body->outputs[i]->index] = true;
    return mil_walk(body, suits, is_port);
}

bool half_form_exists(const normal_program *normal) {
    bool has_port = false;
    for (size_t i = 0; i < normal->program->function_count; i++) {
        const mil_function *function = normal->program->functions[i];
        if (!function_suits(normal->program, function))
            return false;
        has_port = has_port || has_single_port(&function->body);
    }
    return has_port;
}

/* By now the inputs are fp16, and so is whatever has replaced an output. */
static bool drop_cast(rewriter *pass, mil_operation *operation, void *unused) {
    (void)unused;
    if (!is_cast(operation, MIL_FP16, MIL_FP16) && !is_cast(operation, MIL_FP16, MIL_FP32))
        return rewrite_keep(pass, operation);
    rewrite_replace(pass, operation->outputs[0], mil_operand(operation, "x"));
    return true;
}

void half_form_apply(normal_program *normal) {
    mil_program *program = normal->program;
    for (size_t i = 0; i < program->function_count; i++) {
        mil_function *function = program->functions[i];
        for (size_t j = 0; j < function->body.input_count; j++) {
            if (is_single(function->body.inputs[j]))
                function->body.inputs[j]->type.dtype = MIL_FP16;
        }
        rewrite_function(program, function, drop_cast, NULL, NULL);
        tidy_function(program, &normal->ports[i]);
    }
}
