#include "daemon/import/passes/ports.h"

#include <string.h>

#include "daemon/import/passes/naming.h"
#include "daemon/import/passes/shapes.h"

static mil_variable *find_named(mil_variable *const *variables, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (variables[i]->name && strcmp(variables[i]->name, name) == 0)
            return variables[i];
    }
    return NULL;
}

bool ports_keep(mil_program *program, mil_function *function, const char *name, error_info *error) {
    mil_block *body = &function->body;
    if (find_named(body->outputs, body->output_count, name))
        return true;
    for (size_t i = 0; i < body->operation_count; i++) {
        const mil_operation *operation = body->operations[i];
        mil_variable *found = find_named(operation->outputs, operation->output_count, name);
        if (found) {
            ARENA_APPEND(&program->arena, body->outputs, body->output_count, found);
            return true;
        }
    }
    return FAIL(error, CODE_NOT_FOUND,
                "no op of the function '%s' gives '%.100s', outside its branches and loops; `aneb "
                "inspect --mil` shows the names",
                function->name, name);
}

static void list_inputs(mil_program *program, port_list *list, name_table *taken) {
    const mil_block *body = &list->function->body;
    for (size_t i = 0; i < body->input_count; i++) {
        mil_variable *input = body->inputs[i];
        bool is_fixed = mil_type_is_fixed(&input->type);
        list->ports[i] = (function_port){
            .name = name_claim(taken, input->name),
            .role = input->type.kind == MIL_STATE ? ANEB__ROLE__ROLE_STATE : ANEB__ROLE__ROLE_INPUT,
            .takes = is_fixed ? NULL : shape_describe(program, list->function, i),
            .input = input,
            .output = NO_OUTPUT,
        };
    }
}

/* Names that are free go first, so that a made-up one never takes another output's. */
static void list_outputs(mil_program *program, port_list *list, name_table *taken) {
    const mil_block *body = &list->function->body;
    function_port *ports = list->ports + body->input_count;
    for (size_t i = 0; i < body->output_count; i++) {
        const char *name = body->outputs[i]->name;
        ports[i] = (function_port){.role = ANEB__ROLE__ROLE_OUTPUT, .output = i};
        if (!names_find(taken, name, strlen(name)))
            ports[i].name = name_claim(taken, name);
    }
    for (size_t i = 0; i < body->output_count; i++) {
        if (!ports[i].name)
            ports[i].name =
                name_claim(taken, arena_format(&program->arena, "%s_out", body->outputs[i]->name));
    }
}

port_list ports_list(mil_program *program, mil_function *function) {
    port_list list = {function, function->body.input_count + function->body.output_count, NULL};
    list.ports = arena_allocate(&program->arena, list.count, sizeof *list.ports);
    name_table taken = {.arena = &program->arena};
    list_inputs(program, &list, &taken);
    list_outputs(program, &list, &taken);
    return list;
}

void ports_note_ranges(mil_program *program, port_list *list) {
    for (size_t i = 0; i < list->function->body.input_count; i++)
        list->ports[i].range = shape_range(program, list->function, i);
}

const mil_type *port_type(const port_list *list, const function_port *port) {
    return port->input ? &port->input->type : &list->function->body.outputs[port->output]->type;
}

bool port_check_type(const mil_program *program, const mil_variable *variable, error_info *error) {
    const mil_type *type = &variable->type;
    bool is_tensor =
        type->kind == MIL_TENSOR || type->kind == MIL_STATE || type->kind == MIL_BUFFER;
    char text[MIL_TYPE_TEXT_SIZE];
    if (is_tensor && mil_dtype_at_port(type->dtype))
        return true;
    return MIL_FAIL(error, CODE_UNSUPPORTED, program, variable->position,
                    "'%s' is %s, but inputs and outputs must be tensors of fp16, fp32, fp64, bool "
                    "or integers of 8 bits or more",
                    variable->name, mil_type_text(type, text));
}

void ports_choose_symbols(mil_program *program, port_list *list) {
    mil_arena *arena = &program->arena;
    name_table taken = {.arena = arena};
    for (size_t i = 0; i < list->count; i++) {
        function_port *port = &list->ports[i];
        const char *symbol = name_claim(&taken, name_as_identifier(arena, port->name));
        *(port->input ? &port->input_symbol : &port->output_symbol) = symbol;
    }
    for (size_t i = 0; i < list->count; i++) {
        function_port *port = &list->ports[i];
        if (port->input && port->output != NO_OUTPUT)
            port->output_symbol =
                name_claim(&taken, arena_format(arena, "%s_next", port->input_symbol));
    }
}

Aneb__Port *port_message(mil_program *program, const char *name, Aneb__Role role, bool flexible,
                         const mil_type *type) {
    Aneb__Port *port = arena_allocate(&program->arena, 1, sizeof *port);
    aneb__port__init(port);
    port->name = (char *)name;
    port->role = role;
    port->flexible = flexible;
    port->dtype = (Aneb__Dtype)mil_dtype_at_port(type->dtype);
    port->n_shape = type->rank;
    port->shape = arena_allocate(&program->arena, type->rank, sizeof *port->shape);
    for (size_t axis = 0; axis < type->rank; axis++)
        port->shape[axis] = type->shape[axis] == MIL_UNKNOWN ? 0 : (uint64_t)type->shape[axis];
    return port;
}
