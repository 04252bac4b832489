/* Keeps a check small. All that later ops can ask of a result that depends on the inputs' values is
 * its type, which its variable holds. So the op's tensors and nodes go as soon as it is planned,
 * and op_tensor_of() makes a new tensor for each op that takes the result. */
#include "daemon/engine/cpu/plan/graph.h"

/* A constant may yet be computed, and a list's type does not tell its form. */
static bool is_needed_later(const cpu_graph *graph, const mil_operation *operation) {
    for (size_t i = 0; i < operation->output_count; i++) {
        const mil_variable *result = operation->outputs[i];
        if (result->type.kind != MIL_TENSOR || tensor_is_constant(graph->tensors[result->index]))
            return true;
    }
    return operation->block_count > 0;
}

void op_forget(op_context *op, const graph_mark *before) {
    cpu_graph *graph = op->graph;
    const mil_operation *operation = op->operation;
    if (is_needed_later(graph, operation))
        return;
    for (size_t i = 0; i < operation->output_count; i++) {
        graph->tensors[operation->outputs[i]->index] = NULL;
        graph->is_forgotten[operation->outputs[i]->index] = true;
    }
    for (; op->filled; op->filled = op->filled->earlier)
        *op->filled->slot = NULL;
    for (; graph->newest_storage != before->newest_storage;
         graph->newest_storage = graph->newest_storage->older)
        storage_release(graph->newest_storage);
    arena_rewind(&graph->arena, before->arena);
}
