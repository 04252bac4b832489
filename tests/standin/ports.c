#include "tests/standin/ports.h"

#include <stdlib.h>

#include "daemon/os/memory.h"

enum {
    ROW_ALIGNMENT = 64
};

static tensor_layout pad(const mil_type *type) {
    tensor_layout layout = {.dtype = mil_dtype_at_port(type->dtype), .rank = PORT_AXES};
    /* Up to rank 4, a tensor is NCHW with its leading axes left out. */
    static const size_t from_last[PORT_AXES] = {4, 3, 2, 0, 1};
    for (size_t i = 0; i < PORT_AXES; i++) {
        size_t axis = type->rank == PORT_AXES ? PORT_AXES - 1 - i : from_last[i];
        layout.shape[axis] = i < type->rank ? type->shape[type->rank - 1 - i] : 1;
    }
    uint64_t span = dtype_size(layout.dtype);
    for (size_t axis = PORT_AXES; axis-- > 0;) {
        layout.strides[axis] = span;
        span = (span * layout.shape[axis] + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    }
    return layout;
}

static bool mark_operands(mil_operation *operation, void *context) {
    bool *is_used = context;
    for (size_t i = 0; i < operation->argument_count; i++) {
        for (size_t k = 0; k < operation->arguments[i].count; k++)
            is_used[operation->arguments[i].variables[k]->index] = true;
    }
    return true;
}

static port *describe_side(mil_variable *const *variables, size_t count, const bool *is_used,
                           long *next_symbol) {
    port *ports = allocate_array(count, sizeof *ports);
    for (size_t i = count; i-- > 0;) {
        ports[i] = (port){
            .name = copy_string(variables[i]->name),
            .symbol = is_used[variables[i]->index] ? (*next_symbol)++ : PORT_DROPPED,
            .is_scalar = variables[i]->type.rank == 0,
            .padded = pad(&variables[i]->type),
        };
    }
    return ports;
}

static void describe(const mil_function *function, long next_symbols[SIDE_COUNT], procedure *out) {
    const mil_block *body = &function->body;
    bool *is_used = allocate_array(function->variable_count, sizeof *is_used);
    mil_walk(body, mark_operands, is_used);
    for (size_t i = 0; i < body->output_count; i++)
        is_used[body->outputs[i]->index] = true;
    out->name = copy_string(function->name);
    out->counts[SIDE_INPUT] = body->input_count;
    out->counts[SIDE_OUTPUT] = body->output_count;
    out->ports[SIDE_INPUT] =
        describe_side(body->inputs, body->input_count, is_used, &next_symbols[SIDE_INPUT]);
    out->ports[SIDE_OUTPUT] =
        describe_side(body->outputs, body->output_count, is_used, &next_symbols[SIDE_OUTPUT]);
    free(is_used);
}

void procedures_describe(const mil_program *program, procedure_list *out) {
    out->count = program->function_count;
    out->procedures = allocate_array(out->count, sizeof *out->procedures);
    long next_symbols[SIDE_COUNT] = {0};
    for (size_t id = 0; id < out->count; id++) {
        procedure *next = &out->procedures[id];
        next->function = out->count - 1 - id;
        describe(program->functions[next->function], next_symbols, next);
    }
}

void procedures_clear(procedure_list *list) {
    for (size_t id = 0; id < list->count; id++) {
        procedure *next = &list->procedures[id];
        for (size_t side = 0; side < SIDE_COUNT; side++) {
            for (size_t i = 0; i < next->counts[side]; i++)
                free(next->ports[side][i].name);
            free(next->ports[side]);
        }
        free(next->name);
    }
    free(list->procedures);
    *list = (procedure_list){0};
}

size_t port_bytes(const port *described) {
    return described->padded.shape[0] * described->padded.strides[0];
}
