#include "daemon/import/passes/defaults.h"

#include <ctype.h>
#include <string.h>

#include "daemon/import/passes/rewrite.h"
#include "daemon/mil/signatures.h"

enum {
    MOST_SPATIAL_AXES = 3
};

static mil_variable *list_default(rewriter *pass, const mil_operation *operation,
                                  const mil_parameter *parameter) {
    const mil_variable *input = mil_operand(operation, "x");
    if (!input || input->type.rank <= 2 || input->type.rank > 2 + MOST_SPATIAL_AXES)
        return NULL;
    int64_t elements[2 * MOST_SPATIAL_AXES];
    size_t count = (input->type.rank - 2) * (strchr(parameter->fallback, ',') ? 2 : 1);
    for (size_t i = 0; i < count; i++)
        elements[i] = (int64_t)mil_default_number(parameter);
    return constant_integers(pass, elements, count);
}

/* NULL if the default is better left out. */
static mil_variable *make_default(rewriter *pass, const mil_operation *operation,
                                  const mil_parameter *parameter, bool with_floats) {
    const char *text = parameter->fallback;
    double number = mil_default_number(parameter);
    if (*text == '[')
        return list_default(pass, operation, parameter);
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        return constant_integer(pass, MIL_BOOL, (int64_t)number);
    if (isalpha((unsigned char)*text))
        return constant_string(pass, arena_format(&pass->builder.program->arena, "%s", text));
    if (!strpbrk(text, ".e"))
        return constant_integer(pass, MIL_INT32, (int64_t)number);
    mil_dtype dtype = operation->outputs[0]->type.dtype;
    return with_floats && mil_dtype_is_float(dtype) ? constant_number(pass, dtype, number) : NULL;
}

static bool complete(rewriter *pass, mil_operation *operation, void *with_floats) {
    const char *signature = operation->output_count ? mil_signature(operation->name) : NULL;
    int opset = pass->builder.function->opset_version;
    for (mil_parameter parameter; signature && mil_next_parameter(&signature, &parameter);) {
        if (!parameter.written_since || parameter.written_since > opset ||
            mil_find_argument(operation, parameter.name))
            continue;
        mil_variable *value = make_default(pass, operation, &parameter, *(bool *)with_floats);
        if (!value)
            continue;
        const char *name = arena_format(&pass->builder.program->arena, "%s", parameter.name);
        mil_bind(&pass->builder, mil_add_argument(&pass->builder, operation, name), value);
    }
    return rewrite_keep(pass, operation);
}

void defaults_spell_out(mil_program *program, mil_function *function, bool with_floats) {
    rewrite_function(program, function, complete, &with_floats, NULL);
}
