#include "daemon/engine/cpu/plan/origins.h"

#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"

const struct coded_weights *tensor_coding(const cpu_tensor *x) {
    return x->storage->coding;
}

void op_note_coding(op_context *op, const struct coded_weights *coding, size_t size) {
    if (op_will_run(op))
        op_tensor_of(op, op->operation->outputs[0])->storage->coding =
            memcpy(arena_allocate(&op->graph->arena, 1, size), coding, size);
}

const cpu_tensor *op_stored_bytes(op_context *op, const cpu_tensor *x) {
    const mil_value *literal = x->storage->literal;
    if (!literal || literal->type.dtype != x->dtype || x->count == 0)
        return NULL;
    /* Taken for int32, a literal is used where it lies. */
    mil_value *words = arena_allocate(&op->graph->arena, 1, sizeof *words);
    *words = *literal;
    words->type.dtype = MIL_INT32;
    const cpu_tensor *bytes =
        op_shared_tensor(op, &(cpu_shape){0}, &x->storage->key, sizeof op->key);
    bytes->storage->kind = STORAGE_CONSTANT;
    bytes->storage->literal = words;
    return bytes;
}

const cpu_tensor *op_shared_tensor(op_context *op, const cpu_shape *shape, const void *recipe,
                                   size_t recipe_size) {
    const cpu_tensor *x = op_tensor(op, MIL_INT32, shape);
    x->storage->key = hash_bytes(x->count, recipe, recipe_size);
    return x;
}

const cpu_tensor *op_unrounded_square(op_context *op, const cpu_tensor *x) {
    const cpu_node *rounding = op_will_run(op) ? x->storage->producer : NULL;
    const cpu_node *square =
        rounding && rounding->is_optional ? rounding->inputs[0]->producer : NULL;
    if (!square || square->map != map_of(MAP_MULTIPLY) || square->inputs[0] != square->inputs[1])
        return x;
    cpu_tensor *unrounded = arena_allocate(&op->graph->arena, 1, sizeof *unrounded);
    *unrounded = (cpu_tensor){x->dtype, x->shape, x->count, rounding->inputs[0]};
    return unrounded;
}

const cpu_tensor *op_unrepeated(op_context *op, const cpu_tensor *x, size_t run) {
    const cpu_node *copy = op_will_run(op) ? x->storage->producer : NULL;
    if (!copy || !copy->shown || !copy->views[0] || copy->region != op->graph->region)
        return NULL;
    cpu_storage *source = copy->inputs[0];
    cpu_view repeats = {{3, {source->count / run, x->count / source->count, run}},
                        {(ptrdiff_t)run, 0, 1}};
    if (shape_count(&repeats.shape) != x->count || source->count % run)
        return NULL;
    repeats = view_collapse(&repeats);
    const cpu_view *view = copy->views[0];
    if (view->offset || !shape_equal(&view->shape, &repeats.shape) ||
        memcmp(view->strides, repeats.strides, view->shape.rank * sizeof *view->strides) != 0)
        return NULL;
    cpu_tensor *found = arena_allocate(&op->graph->arena, 1, sizeof *found);
    *found = (cpu_tensor){x->dtype, {1, {source->count}}, source->count, source};
    return found;
}
