#include "daemon/import/passes/defaults.h"

#include "daemon/import/passes/rewrite.h"

enum {
    MOST_SPATIAL_AXES = 3
};

static void supply(rewriter *pass, mil_operation *operation, const char *name,
                   mil_variable *value) {
    if (!mil_find_argument(operation, name))
        mil_bind(&pass->builder, mil_add_argument(&pass->builder, operation, name), value);
}

static void complete_convolution(rewriter *pass, mil_operation *operation) {
    static const int64_t ones[MOST_SPATIAL_AXES] = {1, 1, 1};
    static const int64_t zeros[2 * MOST_SPATIAL_AXES] = {0};
    const mil_variable *input = mil_operand(operation, "x");
    if (!input || input->type.rank <= 2 || input->type.rank > 2 + MOST_SPATIAL_AXES)
        return;
    size_t axes = input->type.rank - 2;
    supply(pass, operation, "strides", constant_integers(pass, ones, axes));
    supply(pass, operation, "dilations", constant_integers(pass, ones, axes));
    supply(pass, operation, "pad", constant_integers(pass, zeros, 2 * axes));
    supply(pass, operation, "pad_type", constant_string(pass, "valid"));
    supply(pass, operation, "groups", constant_integer(pass, MIL_INT32, 1));
}

static bool complete(rewriter *pass, mil_operation *operation, void *context) {
    (void)context;
    if (mil_operation_is(operation, "conv") || mil_operation_is(operation, "conv_transpose")) {
        complete_convolution(pass, operation);
    } else if (mil_operation_is(operation, "matmul")) {
        supply(pass, operation, "transpose_x", constant_integer(pass, MIL_BOOL, false));
        supply(pass, operation, "transpose_y", constant_integer(pass, MIL_BOOL, false));
    } else if (mil_operation_is(operation, "concat")) {
        supply(pass, operation, "interleave", constant_integer(pass, MIL_BOOL, false));
    } else if (mil_operation_is(operation, "softmax")) {
        supply(pass, operation, "axis", constant_integer(pass, MIL_INT32, -1));
    }
    return rewrite_keep(pass, operation);
}

bool defaults_spell_out(mil_program *program, mil_function *function, error_info *error) {
    return rewrite_function(program, function, complete, NULL, error);
}
