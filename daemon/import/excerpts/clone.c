#include "daemon/import/excerpts/clone.h"

#include <stdlib.h>

#include "daemon/os/memory.h"

typedef struct {
    mil_variable *source;
    bool has_operands; /* They are above it on the stack, or copied already. */
} pending_variable;

/* Depth first, with a stack of its own, since a chain of ops may be as long as a program. */
typedef struct {
    cloner *job;
    pending_variable *stack;
    size_t depth;
    size_t capacity;
} descent;

cloner clone_start(mil_program *program, const mil_function *like, clone_supplier *supply,
                   void *context) {
    mil_function *function = arena_allocate(&program->arena, 1, sizeof *function);
    function->name = like->name;
    function->opset = like->opset;
    function->opset_version = like->opset_version;
    return (cloner){.to = {.builder = {program, function}, .block = &function->body},
                    .supply = supply,
                    .context = context};
}

mil_function *clone_finish(cloner *job) {
    table_clear(&job->copies, NULL);
    return job->to.builder.function;
}

mil_variable *clone_add_input(cloner *job, const char *name, const mil_type *type) {
    mil_variable *input = mil_variable_new(&job->to.builder, name, type);
    mil_block *body = job->to.block;
    ARENA_APPEND(&job->to.builder.program->arena, body->inputs, body->input_count, input);
    return input;
}

void clone_add_output(cloner *job, mil_variable *copy) {
    mil_block *body = job->to.block;
    ARENA_APPEND(&job->to.builder.program->arena, body->outputs, body->output_count, copy);
}

static mil_variable *declare(cloner *job, const mil_variable *source) {
    mil_variable *copy = mil_variable_new(&job->to.builder, source->name, &source->type);
    copy->position = source->position;
    if (!table_find(&job->copies, source->index))
        table_put(&job->copies, source->index, copy);
    return copy;
}

/* Each use of a constant gets a variable of its own, which is later named in that use's scope. */
static mil_variable *copy_of(cloner *job, const mil_variable *source) {
    mil_variable *copy = table_find(&job->copies, source->index);
    mil_value *value = copy ? copy->value : source->value;
    return value ? mil_inline_new(&job->to.builder, value) : copy;
}

static bool declare_block_inputs(mil_operation *operation, void *job) {
    for (size_t i = 0; i < operation->block_count; i++) {
        for (size_t j = 0; j < operation->blocks[i]->input_count; j++)
            declare(job, operation->blocks[i]->inputs[j]);
    }
    return true;
}

static bool declare_inner(mil_operation *operation, void *job) {
    for (size_t i = 0; !mil_operation_is(operation, "const") && i < operation->output_count; i++)
        declare(job, operation->outputs[i]);
    return declare_block_inputs(operation, job);
}

static void copy_operation(cloner *job, mil_block *block, const mil_operation *source);

static mil_block *copy_block(cloner *job, const mil_block *source) {
    mil_arena *arena = &job->to.builder.program->arena;
    mil_block *block = arena_allocate(arena, 1, sizeof *block);
    for (size_t i = 0; i < source->input_count; i++)
        ARENA_APPEND(arena, block->inputs, block->input_count, copy_of(job, source->inputs[i]));
    for (size_t i = 0; i < source->operation_count; i++) {
        if (!mil_operation_is(source->operations[i], "const"))
            copy_operation(job, block, source->operations[i]);
    }
    rewriter inside = {.builder = job->to.builder, .block = block};
    for (size_t i = 0; i < source->output_count; i++) {
        mil_variable *output = copy_of(job, source->outputs[i]);
        if (!output->name) {
            output->name = source->outputs[i]->name;
            rewrite_emit_into(&inside, "const", output, OPERANDS({NULL, NULL}));
        }
        ARENA_APPEND(arena, block->outputs, block->output_count, output);
    }
    return block;
}

static void copy_operation(cloner *job, mil_block *block, const mil_operation *source) {
    mil_builder *builder = &job->to.builder;
    mil_operation *copy = mil_operation_new(builder, source->name, source->position);
    copy->origin = mil_origin(source);
    copy->is_checked = source->is_checked;
    for (size_t i = 0; i < source->argument_count; i++) {
        const mil_argument *given = &source->arguments[i];
        mil_argument *argument = mil_add_argument(builder, copy, given->name);
        argument->is_attribute = given->is_attribute;
        for (size_t j = 0; j < given->count; j++)
            mil_bind(builder, argument, copy_of(job, given->variables[j]));
    }
    for (size_t i = 0; i < source->block_count; i++) {
        mil_block *inner = copy_block(job, source->blocks[i]);
        ARENA_APPEND(&builder->program->arena, copy->blocks, copy->block_count, inner);
    }
    bool is_inner = block != job->to.block;
    for (size_t i = 0; i < source->output_count; i++) {
        const mil_variable *output = source->outputs[i];
        mil_add_output(builder, copy, is_inner ? copy_of(job, output) : declare(job, output));
    }
    mil_append(builder, block, copy);
}

static void push(mil_variable *source, void *context) {
    descent *walk = context;
    if (walk->depth == walk->capacity) {
        walk->capacity = 2 * walk->capacity + 16;
        walk->stack = reallocate_array(walk->stack, walk->capacity, sizeof *walk->stack);
    }
    walk->stack[walk->depth++] = (pending_variable){source, false};
}

/* Returns whether the variable needs no op of its own. */
static bool settle(cloner *job, mil_variable *source) {
    if (table_find(&job->copies, source->index))
        return true;
    mil_variable *supplied = job->supply(job, source);
    if (supplied)
        table_put(&job->copies, source->index, supplied);
    return supplied || source->value;
}

static void push_operands(descent *walk, mil_operation *operation) {
    declare_block_inputs(operation, walk->job);
    for (size_t i = 0; i < operation->block_count; i++)
        mil_walk(operation->blocks[i], declare_inner, walk->job);
    mil_visit_reads(operation, push, walk);
}

mil_variable *clone_variable(cloner *job, mil_variable *source) {
    descent walk = {.job = job};
    push(source, &walk);
    while (walk.depth > 0) {
        pending_variable *top = &walk.stack[walk.depth - 1];
        if (top->has_operands) {
            copy_operation(job, job->to.block, top->source->producer);
            walk.depth--;
        } else if (settle(job, top->source)) {
            walk.depth--;
        } else {
            top->has_operands = true;
            push_operands(&walk, top->source->producer);
        }
    }
    free(walk.stack);
    return copy_of(job, source);
}
