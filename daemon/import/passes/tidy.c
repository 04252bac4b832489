#include "daemon/import/passes/tidy.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/import/passes/naming.h"
#include "daemon/import/passes/rewrite.h"

enum {
    MOST_COMPARED_ELEMENTS = 16
};

static void mark(bool *marks, mil_variable *const *variables, size_t count) {
    for (size_t i = 0; i < count; i++)
        marks[variables[i]->index] = true;
}

/* An op without outputs is there for its effect. */
static bool is_live(const mil_operation *operation, const bool *live) {
    for (size_t i = 0; i < operation->output_count; i++) {
        if (live[operation->outputs[i]->index])
            return true;
    }
    return operation->output_count == 0;
}

static void sweep(mil_block *block, bool *live) {
    mark(live, block->outputs, block->output_count);
    for (size_t i = block->operation_count; i-- > 0;) {
        const mil_operation *operation = block->operations[i];
        if (!is_live(operation, live))
            continue;
        for (size_t j = 0; j < operation->argument_count; j++)
            mark(live, operation->arguments[j].variables, operation->arguments[j].count);
        for (size_t j = 0; j < operation->block_count; j++)
            sweep(operation->blocks[j], live);
    }
    size_t kept = 0;
    for (size_t i = 0; i < block->operation_count; i++) {
        if (is_live(block->operations[i], live))
            block->operations[kept++] = block->operations[i];
    }
    block->operation_count = kept;
}

void tidy_dead_code(mil_program *program, mil_function *function) {
    sweep(&function->body, arena_allocate(&program->arena, function->variable_count, sizeof(bool)));
}

static void separate_outputs(mil_program *program, mil_function *function) {
    mil_block *body = &function->body;
    rewriter pass = {.builder = {program, function}, .block = body};
    bool *is_output = arena_allocate(&program->arena, function->variable_count, sizeof(bool));
    for (size_t i = 0; i < body->output_count; i++) {
        mil_variable *output = body->outputs[i];
        bool is_computed =
            output->producer && !output->value && !mil_operation_is_constexpr(output->producer);
        if (!is_computed || is_output[output->index]) {
            body->outputs[i] = mil_variable_new(&pass.builder, output->name, &output->type);
            body->outputs[i]->position = output->position;
            rewrite_emit_into(&pass, "identity", body->outputs[i], OPERANDS({"x", output}));
        }
        is_output[output->index] = true;
    }
}

static int compare_arguments(const void *first, const void *second) {
    return strcmp(((const mil_argument *)first)->name, ((const mil_argument *)second)->name);
}

static void name_constants(rewriter *pass, const mil_operation *user,
                           const mil_argument *argument) {
    const char *stem = user->output_count ? user->outputs[0]->name : user->name;
    for (size_t i = 0; i < argument->count; i++) {
        mil_variable *variable = argument->variables[i];
        if (variable->name)
            continue;
        variable->name = arena_format(&pass->builder.program->arena, "%s_%s", stem, argument->name);
        rewrite_emit_into(pass, "const", variable, OPERANDS({NULL, NULL}));
    }
}

/* Apple's own text has the operands of constexpr ops inline. */
static bool tidy_arguments(rewriter *pass, mil_operation *operation, void *unused) {
    (void)unused;
    if (operation->argument_count > 1)
        qsort(operation->arguments, operation->argument_count, sizeof *operation->arguments,
              compare_arguments);
    for (size_t i = 0; !mil_operation_is_constexpr(operation) && i < operation->argument_count; i++)
        name_constants(pass, operation, &operation->arguments[i]);
    return rewrite_keep(pass, operation);
}

typedef struct {
    mil_arena *arena;
    name_table taken;
    bool *is_port;
} renaming;

static void rename_variables(renaming *names, mil_variable *const *variables, size_t count) {
    for (size_t i = 0; i < count; i++) {
        mil_variable *variable = variables[i];
        if (names->is_port[variable->index])
            continue;
        const char *wanted = name_as_identifier(names->arena, variable->name);
        const char *unique = name_claim(&names->taken, wanted);
        variable->name = unique == wanted ? wanted : arena_format(names->arena, "%s", unique);
    }
}

static bool rename_in_operation(mil_operation *operation, void *names) {
    rename_variables(names, operation->outputs, operation->output_count);
    for (size_t i = 0; i < operation->block_count; i++)
        rename_variables(names, operation->blocks[i]->inputs, operation->blocks[i]->input_count);
    return true;
}

static void name_port(renaming *names, mil_variable *variable, const char *symbol) {
    variable->name = name_claim(&names->taken, symbol);
    names->is_port[variable->index] = true;
}

static void rename_all(mil_program *program, const port_list *list) {
    mil_function *function = list->function;
    mil_arena scratch = {0};
    renaming names = {&program->arena,
                      {.arena = &scratch},
                      arena_allocate(&scratch, function->variable_count, sizeof(bool))};
    for (const function_port *port = list->ports; port < list->ports + list->count; port++) {
        if (port->input)
            name_port(&names, port->input, port->input_symbol);
        if (port->output != NO_OUTPUT)
            name_port(&names, function->body.outputs[port->output], port->output_symbol);
    }
    mil_walk(&function->body, rename_in_operation, &names);
    arena_free(&scratch);
}

void tidy_function(mil_program *program, const port_list *ports) {
    separate_outputs(program, ports->function);
    tidy_dead_code(program, ports->function);
    rewrite_function(program, ports->function, tidy_arguments, NULL, NULL);
    rename_all(program, ports);
}

/* NULL unless it is small, and written in the text. */
static const char *constant_text(mil_arena *arena, const mil_value *value) {
    if (mil_value_string(value))
        return arena_format(arena, "\"%s", mil_value_string(value));
    if (value->type.kind != MIL_TENSOR || value->blob_path || value->type.dtype == MIL_STRING ||
        mil_type_count(&value->type) > MOST_COMPARED_ELEMENTS)
        return NULL;
    char type[MIL_TYPE_TEXT_SIZE];
    const char *text = arena_format(arena, "%s", mil_type_text(&value->type, type));
    for (size_t i = 0; i < mil_type_bytes(&value->type); i++)
        text = arena_format(arena, "%s%02x", text, ((const uint8_t *)value->data)[i]);
    return text;
}

static bool merge_constant(rewriter *pass, mil_operation *operation, void *context) {
    name_table *seen = context;
    bool is_candidate =
        mil_operation_is(operation, "const") && pass->block == &pass->builder.function->body;
    const char *text =
        is_candidate ? constant_text(seen->arena, operation->outputs[0]->value) : NULL;
    void **first = text ? names_slot(seen, text) : NULL;
    if (first && *first) {
        rewrite_replace(pass, operation->outputs[0], *first);
        return true;
    }
    if (first)
        *first = operation->outputs[0];
    return rewrite_keep(pass, operation);
}

void tidy_repeated_constants(mil_program *program, mil_function *function) {
    mil_arena scratch = {0};
    rewrite_function(program, function, merge_constant, &(name_table){.arena = &scratch}, NULL);
    arena_free(&scratch);
}
