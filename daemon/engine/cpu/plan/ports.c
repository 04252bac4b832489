/* A function's inputs and outputs: maps between a client's buffers and the engine's words. Ports
 * are numbered with the inputs first. */
#include "daemon/engine/cpu/plan/graph.h"
#include "daemon/engine/cpu/plan/patches.h"

typedef struct {
    map_id load;
    map_id store;
} port_maps;

static const port_maps maps_by_dtype[MIL_DTYPE_COUNT] = {
    [MIL_FP32] = {MAP_MOVE, MAP_MOVE},
    [MIL_INT32] = {MAP_MOVE, MAP_MOVE},
    [MIL_FP16] = {MAP_LOAD_HALF, MAP_STORE_HALF},
    [MIL_BOOL] = {MAP_LOAD_BOOL, MAP_STORE_8_BITS},
    [MIL_INT8] = {MAP_LOAD_INT8, MAP_STORE_8_BITS},
    [MIL_UINT8] = {MAP_LOAD_UINT8, MAP_STORE_8_BITS},
    [MIL_INT16] = {MAP_LOAD_INT16, MAP_STORE_16_BITS},
    [MIL_UINT16] = {MAP_LOAD_UINT16, MAP_STORE_16_BITS},
};

static const cpu_tensor *new_port(op_context *op, const mil_variable *variable, size_t number) {
    const mil_type *type = &variable->type;
    char text[MIL_TYPE_TEXT_SIZE];
    if (type->kind != MIL_TENSOR || maps_by_dtype[type->dtype].load == MAP_NONE)
        op_unsupported(op,
                       "`%s` is %s, and ports must be tensors of fp16, fp32, bool, int32 or "
                       "integers of 8 or 16 bits",
                       variable->name, mil_type_text(type, text));
    if (!mil_type_is_fixed(type))
        op_escape(op, OP_UNKNOWABLE);
    cpu_shape shape = op_shape_of_type(op, type);
    const cpu_tensor *port = op_tensor(op, type->dtype, &shape);
    port->storage->kind = STORAGE_PORT;
    port->storage->element_size = dtype_size(mil_dtype_at_port(type->dtype));
    port->storage->place = number;
    return port;
}

void op_load_input(op_context *op, size_t index) {
    mil_variable *variable = op->graph->function->body.inputs[index];
    const cpu_tensor *port = new_port(op, variable, index);
    const cpu_tensor *x = op_tensor(op, port->dtype, &port->shape);
    port_maps maps = maps_by_dtype[port->dtype];
    op_add_map(op, map_of(maps.load), port, x);
    op_note_port(op, x, port, map_of(maps.load), map_of(maps.store));
    op_define(op, variable, x);
}

/* If the output is an input with patches, and no later one needs that input as it was. */
static void note_patched_input(op_context *op, size_t index, const cpu_tensor *input) {
    cpu_graph *graph = op->graph;
    const mil_block *body = &graph->function->body;
    for (size_t later = index + 1; later < body->output_count; later++) {
        if (tensor_patched_port(op_tensor_of(op, body->outputs[later])) == input)
            return;
    }
    if (!graph->patched_inputs)
        graph->patched_inputs = arena_allocate(&graph->arena, body->output_count, sizeof(void *));
    graph->patched_inputs[index] = body->inputs[input->storage->place];
}

void op_store_output(op_context *op, size_t index) {
    const mil_block *body = &op->graph->function->body;
    const cpu_tensor *x = op_tensor_of(op, body->outputs[index]);
    const cpu_tensor *port = new_port(op, body->outputs[index], body->input_count + index);
    op_require_shape(op, body->outputs[index]->name, x, &port->shape);
    const cpu_tensor *input = tensor_patched_port(x);
    if (input) {
        op_store_patched(op, x, port);
        note_patched_input(op, index, input);
    } else {
        op_add_map(op, map_of(maps_by_dtype[port->dtype].store), x, port);
    }
}
