/* Makes tensors, and the nodes that write them. */
#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"

enum {
    MAX_SCRATCH_MEBIBYTES = 16384,
    LEAST_SQUARE = 4 /* A transposition with a shorter side is copied element by element. */
};

uint64_t hash_number(uint64_t hash, uint64_t number) {
    hash = (hash ^ (hash >> 31)) * 0x9e3779b97f4a7c15U + number + 1;
    hash = (hash ^ (hash >> 29)) * 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 32);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    size_t done = 0;
    for (; done + sizeof hash <= size; done += sizeof hash) {
        uint64_t piece;
        memcpy(&piece, (const char *)bytes + done, sizeof piece);
        hash = hash_number(hash, piece);
    }
    uint64_t rest = 0;
    for (size_t i = size; i-- > done;)
        rest = rest << 8 | ((const uint8_t *)bytes)[i];
    hash = done < size ? hash_number(hash, rest) : hash;
    return hash_number(hash, size);
}

void *op_allocate(op_context *op, size_t count, size_t size) {
    op->has_allocated = true;
    return arena_allocate(op->graph->kept, count, size);
}

static void *duplicate(mil_arena *arena, const void *bytes, size_t size) {
    void *copy = arena_allocate(arena, 1, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

size_t op_count(op_context *op, const cpu_shape *shape) {
    size_t bound = 1;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (__builtin_mul_overflow(bound, larger(shape->dims[axis], 1), &bound) ||
            bound > CPU_MAX_ELEMENTS)
            op_unsupported(op, "a tensor of shape %s is past the limit of %zu elements",
                           shape_text(shape).text, CPU_MAX_ELEMENTS);
    }
    return shape_count(shape);
}

const cpu_tensor *op_tensor(op_context *op, mil_dtype dtype, const cpu_shape *shape) {
    cpu_graph *graph = op->graph;
    size_t count = op_count(op, shape);
    cpu_storage *storage = arena_allocate(&graph->arena, 1, sizeof *storage);
    op->key = hash_bytes(op->key, shape->dims, shape->rank * sizeof *shape->dims);
    *storage = (cpu_storage){.kind = count ? STORAGE_TEMPORARY : STORAGE_CONSTANT,
                             .count = count,
                             .element_size = sizeof(cpu_word),
                             .key = op->key,
                             .older = graph->newest_storage};
    /* An empty tensor is complete already, and no node is run for it. */
    static const cpu_word no_words[1];
    storage->words = count ? NULL : no_words;
    graph->newest_storage = storage;
    cpu_tensor tensor = {dtype, *shape, count, storage};
    return duplicate(&graph->arena, &tensor, sizeof tensor);
}

const cpu_tensor *op_literal(op_context *op, mil_dtype dtype, const cpu_shape *shape,
                             const cpu_word *words) {
    const cpu_tensor *x = op_tensor(op, dtype, shape);
    size_t bytes = x->count * sizeof *words;
    x->storage->kind = STORAGE_CONSTANT;
    x->storage->words = duplicate(&op->graph->arena, words, bytes);
    x->storage->key = hash_bytes(0, words, bytes);
    op->key = hash_number(op->key, x->storage->key);
    return x;
}

const cpu_tensor *op_scalar(op_context *op, mil_dtype dtype, double number) {
    cpu_word word = {.number = (float)number};
    if (!mil_dtype_is_float(dtype))
        word.integer = (int32_t)number;
    return op_literal(op, dtype, &(cpu_shape){0}, &word);
}

static uint64_t hash_value(const mil_value *value) {
    uint64_t hash = hash_number(value->type.dtype, mil_type_count(&value->type));
    const char *text = value->blob_path ? value->blob_path : mil_value_string(value);
    if (text)
        return hash_number(hash_bytes(hash, text, strlen(text)), value->blob_offset);
    return hash_bytes(hash, value->data, mil_type_bytes(&value->type));
}

const cpu_tensor *op_tensor_of_value(op_context *op, const mil_value *value) {
    if (value->type.kind != MIL_TENSOR)
        op_unsupported(op, "it takes a constant that is not a tensor");
    cpu_shape shape = op_shape_of_type(op, &value->type);
    /* Which op meets a constant first must not show in the keys of what that op makes. */
    uint64_t key = op->key;
    const cpu_tensor *x = op_tensor(op, value->type.dtype, &shape);
    op->key = key;
    x->storage->kind = STORAGE_CONSTANT;
    x->storage->literal = value;
    /* A check needs no keys, and may make a value's tensor again for each op that takes it. */
    x->storage->key = op_will_run(op) ? hash_value(value) : 0;
    return x;
}

const cpu_tensor *op_reshape(op_context *op, const cpu_tensor *x, const cpu_shape *shape) {
    if (op_count(op, shape) != x->count)
        op_invalid(op, "shape %s cannot hold the %zu elements of shape %s", shape_text(shape).text,
                   x->count, shape_text(&x->shape).text);
    cpu_tensor tensor = {x->dtype, *shape, x->count, x->storage};
    return duplicate(&op->graph->arena, &tensor, sizeof tensor);
}

const cpu_tensor *op_retype(op_context *op, const cpu_tensor *x, mil_dtype dtype) {
    cpu_tensor tensor = {dtype, x->shape, x->count, x->storage};
    return duplicate(&op->graph->arena, &tensor, sizeof tensor);
}

cpu_node *op_new_node(op_context *op, node_kind kind, size_t input_count, size_t output_count) {
    mil_arena *arena = &op->graph->arena;
    cpu_node *node = arena_allocate(arena, 1, sizeof *node);
    node->kind = kind;
    node->input_count = input_count;
    node->inputs = arena_allocate(arena, input_count + output_count, sizeof *node->inputs);
    node->output_count = output_count;
    node->outputs = node->inputs + input_count;
    return node;
}

static void adopt_outputs(cpu_node *node) {
    uint64_t key = 0;
    for (size_t i = 0; i < node->input_count; i++)
        key = hash_number(key, node->inputs[i] ? node->inputs[i]->key : 0);
    for (size_t i = 0; i < node->output_count; i++) {
        cpu_storage *output = node->outputs[i];
        if (output && output->kind == STORAGE_TEMPORARY) {
            output->producer = node;
            output->kind = node->is_constant ? STORAGE_CONSTANT : STORAGE_TEMPORARY;
            output->key = hash_number(output->key, key);
        }
    }
}

void op_add_node(op_context *op, cpu_node *node) {
    cpu_graph *graph = op->graph;
    bool is_barrier = node->kind == NODE_JUMP || node->kind == NODE_LABEL;
    bool writes = is_barrier || node->kind == NODE_GUARD;
    node->is_constant = !writes;
    for (size_t i = 0; i < node->input_count; i++)
        node->is_constant &= !node->inputs[i] || node->inputs[i]->kind == STORAGE_CONSTANT;
    for (size_t i = 0; i < node->output_count; i++) {
        const cpu_storage *output = node->outputs[i];
        if (!output || !output->count)
            continue;
        writes = true;
        is_barrier |= output->kind == STORAGE_VARIABLE;
        node->is_constant &= output->kind == STORAGE_TEMPORARY;
    }
    if (!writes)
        return;
    adopt_outputs(node);
    node->region = graph->region + is_barrier;
    graph->region = node->region + is_barrier;
    if (op_will_run(op))
        ARENA_APPEND(&graph->arena, graph->nodes, graph->node_count, node);
}

static size_t count_given(const cpu_tensor *const *tensors) {
    size_t count = STEP_MAX_TENSORS;
    while (count > 0 && !tensors[count - 1])
        count--;
    return count;
}

/* Returns how many elements they have. */
static uint64_t take_storages(cpu_storage **storages, const cpu_tensor *const *tensors,
                              size_t count) {
    uint64_t elements = 0;
    for (size_t i = 0; i < count; i++) {
        storages[i] = tensors[i] ? tensors[i]->storage : NULL;
        elements += tensors[i] ? tensors[i]->count : 0;
    }
    return elements;
}

void op_add_step(op_context *op, const op_step *step) {
    if (step->scratch_bytes >> 20 > MAX_SCRATCH_MEBIBYTES)
        op_unsupported(op, "it needs over %d MiB of scratch memory", MAX_SCRATCH_MEBIBYTES);
    const cpu_tensor *const *inputs = step->many_inputs ? step->many_inputs : step->inputs;
    size_t input_count = step->many_inputs ? step->many_input_count : count_given(inputs);
    /* A kernel may look at every place to see whether an optional tensor is there. */
    cpu_node *node =
        op_new_node(op, NODE_KERNEL, larger(input_count, STEP_MAX_TENSORS), STEP_MAX_TENSORS);
    uint64_t elements = take_storages(node->inputs, inputs, input_count) +
                        take_storages(node->outputs, step->outputs, STEP_MAX_TENSORS);
    node->kernel = step->kernel;
    node->parameters = duplicate(op->graph->kept, step->parameters, step->parameter_bytes);
    node->tasks = larger(step->tasks, 1);
    node->cost = step->cost ? step->cost : elements;
    node->scratch_bytes = step->scratch_bytes;
    node->updates_input = step->updates_input;
    op_add_node(op, node);
    if (node->is_constant)
        node->recipe =
            hash_bytes(op->has_allocated ? op->key : 0, step->parameters, step->parameter_bytes);
}

cpu_node *op_add_map(op_context *op, map_kernel *map, const cpu_tensor *in, const cpu_tensor *out) {
    cpu_node *node = op_new_node(op, NODE_MAP, 1, 1);
    node->map = map;
    node->inputs[0] = in->storage;
    node->outputs[0] = out->storage;
    op_add_node(op, node);
    return node;
}

const cpu_tensor *op_map(op_context *op, map_kernel *map, mil_dtype dtype, const cpu_tensor *a,
                         const cpu_tensor *b, const cpu_tensor *c) {
    const cpu_tensor *operands[MAP_MAX_INPUTS] = {a, b, c};
    size_t count = 1;
    cpu_shape shape = a->shape;
    for (; count < MAP_MAX_INPUTS && operands[count]; count++)
        shape = op_broadcast_shape(op, &shape, &operands[count]->shape);
    const cpu_tensor *out = op_tensor(op, dtype, &shape);
    cpu_node *node = op_new_node(op, NODE_MAP, count, 1);
    node->map = map;
    node->outputs[0] = out->storage;
    for (size_t i = 0; i < count; i++) {
        node->inputs[i] = operands[i]->storage;
        if (operands[i]->count != out->count) {
            cpu_view view = op_broadcast_view(op, &operands[i]->shape, &shape);
            view = view_collapse(&view);
            node->views[i] = duplicate(op->graph->kept, &view, sizeof view);
        }
    }
    op_add_node(op, node);
    return out;
}

const cpu_tensor *op_apply(op_context *op, map_id id, const cpu_tensor *a, const cpu_tensor *b) {
    return op_map(op, map_of(id), a->dtype, a, b, NULL);
}

/* Every stride but those of single elements is then smaller than the tensor. */
static bool stays_within(const cpu_view *view, size_t count) {
    ptrdiff_t limit = (ptrdiff_t)count;
    ptrdiff_t lowest = view->offset;
    ptrdiff_t highest = view->offset;
    for (size_t axis = 0; axis < view->shape.rank && lowest >= 0 && highest < limit; axis++) {
        ptrdiff_t steps = (ptrdiff_t)view->shape.dims[axis] - 1;
        ptrdiff_t stride = steps ? view->strides[axis] : 0;
        if (stride <= -limit || stride >= limit)
            return false;
        *(stride < 0 ? &lowest : &highest) += steps * stride;
    }
    return lowest >= 0 && highest < limit;
}

/* Returns false if the collapsed view is no transposition, or too thin for squares to pay. */
static bool add_transposition(op_context *op, const cpu_tensor *x, const cpu_view *view,
                              const cpu_tensor *out) {
    size_t last = view->shape.rank - 1;
    if (view->strides[last] == 0 || view->strides[last] == 1 ||
        view->shape.dims[last] < LEAST_SQUARE)
        return false;
    for (size_t axis = 0; axis < last; axis++) {
        if (view->strides[axis] != 1 || view->shape.dims[axis] < LEAST_SQUARE)
            continue;
        view_transposition transposition = {*view, axis};
        op_add_step(op, &(op_step){view_transpose, PARAMETERS(transposition), .inputs = {x},
                                   .outputs = {out}, .cost = out->count / 2,
                                   .tasks = view_transposition_tasks(&transposition)});
        return true;
    }
    return false;
}

const cpu_tensor *op_view(op_context *op, const cpu_tensor *x, const cpu_view *view) {
    size_t count = op_count(op, &view->shape);
    if (count == 0)
        return op_tensor(op, x->dtype, &view->shape);
    if (!stays_within(view, x->count))
        op_invalid(op, "it reads outside a tensor of shape %s", shape_text(&x->shape).text);
    cpu_view collapsed = view_collapse(view);
    if (count == x->count && collapsed.shape.rank == 1 && collapsed.strides[0] == 1)
        return op_reshape(op, x, &view->shape);
    const cpu_tensor *out = op_tensor(op, x->dtype, &view->shape);
    if (!add_transposition(op, x, &collapsed, out))
        op_add_map(op, map_of(MAP_MOVE), x, out)->views[0] =
            duplicate(op->graph->kept, &collapsed, sizeof collapsed);
    out->storage->producer->shown = duplicate(&op->graph->arena, view, sizeof *view);
    return out;
}

const cpu_tensor *op_source(op_context *op, const cpu_tensor *x, cpu_view *view) {
    const cpu_node *copy = x->storage->producer;
    /* A constant is better copied once, and in another region the source may have changed. */
    if (!copy || !copy->shown || copy->is_constant || copy->region != op->graph->region ||
        !shape_equal(&copy->shown->shape, &x->shape)) {
        *view = view_dense(&x->shape);
        return x;
    }
    *view = *copy->shown;
    cpu_storage *storage = copy->inputs[0];
    cpu_tensor source = {x->dtype, {1, {storage->count}}, storage->count, storage};
    return duplicate(&op->graph->arena, &source, sizeof source);
}
