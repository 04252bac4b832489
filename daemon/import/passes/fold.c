#include "daemon/import/passes/fold.h"

#include "daemon/engine/cpu/check.h"
#include "daemon/import/passes/rewrite.h"

static bool replace_known(rewriter *pass, mil_operation *operation, void *context) {
    const int32_t **known = context;
    mil_variable *result = operation->output_count == 1 ? operation->outputs[0] : NULL;
    if (!result || !known[result->index])
        return rewrite_keep(pass, operation);
    result->value = arena_allocate(&pass->builder.program->arena, 1, sizeof *result->value);
    *result->value = (mil_value){.type = result->type, .data = known[result->index]};
    rewrite_emit_into(pass, "const", result, OPERANDS({NULL, NULL}));
    return true;
}

bool fold_shape_arithmetic(mil_program *program, mil_function *function, error_info *error) {
    const int32_t **known;
    size_t bytes = function->variable_count * sizeof *known;
    bool is_valid = cpu_check_and_fold(program, function, &known, error) &&
                    rewrite_function(program, function, replace_known, known, error);
    arena_release(&program->arena, known, bytes);
    return is_valid;
}
