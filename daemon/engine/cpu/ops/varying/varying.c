/* Shapes that depend on values. The importer puts the ops that have them in the block of a
 * `varying`, which is aneb's own op. That block is planned anew in each eval, and its results have
 * fixed shapes, so the rest of the program is planned once, as ever. */
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/ops/varying/interpreter.h"
#include "daemon/mil/names.h"

enum {
    GUESSED_COST = 100000 /* In nanoseconds: enough for the eval to be asked to pause after it. */
};

static void list_places(const kernel_call *call) {
    const cpu_shape *shape = call->parameters;
    const int32_t *is_set = call->inputs[0];
    int32_t *row = call->outputs[0];
    for (size_t i = 0, count = shape_count(shape); i < count; i++) {
        if (!is_set[i])
            continue;
        for (size_t axis = shape->rank, rest = i; axis-- > 0; rest /= shape->dims[axis])
            row[axis] = (int32_t)(rest % shape->dims[axis]);
        row += shape->rank;
    }
}

static void plan_non_zero(op_context *op) {
    const cpu_tensor *is_set = op_cast(op, op_input(op, "x"), MIL_BOOL);
    const cpu_word *words = op_constant(op, "x", is_set);
    size_t count = 0;
    for (size_t i = 0; i < is_set->count; i++)
        count += words[i].integer != 0;
    cpu_shape shape = SHAPE(op, count, is_set->shape.rank);
    const cpu_tensor *out = op_tensor(op, MIL_INT32, &shape);
    op_add_step(op, &(op_step){list_places, PARAMETERS(is_set->shape), .inputs = {is_set},
                               .outputs = {out}});
    op_result(op, out);
}

/* Copies a block to where evals can read it, since the program's text does not last. */
typedef struct {
    op_context *op;
    mil_arena *arena;
    closed_block *block;
    name_table copies; /* By the original's index, spelt out. */
    size_t input_count;
    const cpu_tensor **inputs;
} closing;

static const char *copy_text(const closing *job, const char *text) {
    return arena_string(job->arena, text, strlen(text));
}

static void **copy_of(closing *job, const mil_variable *original) {
    return names_slot(&job->copies, arena_format(job->arena, "%u", original->index));
}

static mil_variable *copy_variable(closing *job, const mil_variable *original) {
    if (original->type.kind != MIL_TENSOR)
        op_unsupported(job->op, "a list cannot meet shapes that depend on values");
    if (original->type.dtype == MIL_STRING && !original->value)
        op_unsupported(job->op, "it takes strings as data");
    closed_block *block = job->block;
    mil_variable *copy = arena_allocate(job->arena, 1, sizeof *copy);
    *copy = (mil_variable){.name = copy_text(job, original->name ? original->name : "a constant"),
                           .type = original->type,
                           .index = (uint32_t)block->variable_count};
    ARENA_APPEND(job->arena, block->variables, block->variable_count, copy);
    *copy_of(job, original) = copy;
    return copy;
}

static mil_value *copy_string(const closing *job, const mil_variable *original) {
    const char *text = mil_value_string(original->value);
    if (!text)
        op_unsupported(job->op, "it takes strings as data");
    const char **data = arena_allocate(job->arena, 1, sizeof *data);
    *data = copy_text(job, text);
    mil_value *value = arena_allocate(job->arena, 1, sizeof *value);
    *value = (mil_value){.type = original->type, .data = data};
    return value;
}

/* What the block reads and does not compute becomes an input. */
static mil_variable *copy_read(closing *job, const mil_variable *original) {
    mil_variable *known = *copy_of(job, original);
    if (known)
        return known;
    if (original->type.dtype == MIL_STRING) {
        mil_variable *copy = copy_variable(job, original);
        copy->value = copy_string(job, original);
        return copy;
    }
    const cpu_tensor *tensor = op_tensor_of(job->op, original);
    mil_variable *copy = copy_variable(job, original);
    mil_block *body = &job->block->body;
    ARENA_APPEND(job->arena, job->inputs, job->input_count, tensor);
    ARENA_APPEND(job->arena, body->inputs, body->input_count, copy);
    return copy;
}

static mil_variable **copy_all(closing *job, mil_variable *const *originals, size_t count,
                               mil_variable *(*copy)(closing *, const mil_variable *)) {
    mil_variable **copies = arena_allocate(job->arena, count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = copy(job, originals[i]);
    return copies;
}

static bool is_condition(const mil_variable *variable) {
    return variable && variable->type.dtype == MIL_BOOL && mil_type_is_fixed(&variable->type) &&
           mil_type_count(&variable->type) == 1;
}

static bool has_form(const mil_block *block, size_t input_count, size_t output_count) {
    for (size_t i = 0; i < block->output_count; i++) {
        if (block->outputs[i]->type.dtype == MIL_STRING)
            return false;
    }
    return block->input_count == input_count && block->output_count == output_count;
}

/* The planner checks every other op when it runs, but never sees those with blocks. */
static bool is_well_formed(const mil_operation *operation) {
    size_t count = operation->output_count;
    mil_block *const *blocks = operation->blocks;
    if (operation->block_count != 2)
        return operation->block_count == 0 && count > 0;
    if (mil_operation_is(operation, "cond"))
        return is_condition(mil_operand(operation, "pred")) && has_form(blocks[0], 0, count) &&
               has_form(blocks[1], 0, count);
    const mil_argument *firsts = mil_find_argument(operation, "loop_vars");
    return mil_operation_is(operation, "while_loop") && firsts && firsts->count == count &&
           has_form(blocks[0], count, 1) && is_condition(blocks[0]->outputs[0]) &&
           has_form(blocks[1], count, count);
}

static void copy_body(closing *job, const mil_block *original, mil_block *copy);

static mil_operation *copy_operation(closing *job, const mil_operation *original) {
    if (!is_well_formed(original))
        op_invalid(job->op, "a `%s` in it has the wrong blocks or results", original->name);
    mil_operation *copy = arena_allocate(job->arena, 1, sizeof *copy);
    *copy = (mil_operation){.name = copy_text(job, original->name),
                            .output_count = original->output_count};
    for (size_t i = 0; i < original->argument_count; i++) {
        mil_argument argument = original->arguments[i];
        argument.name = copy_text(job, argument.name);
        argument.variables = copy_all(job, argument.variables, argument.count, copy_read);
        ARENA_APPEND(job->arena, copy->arguments, copy->argument_count, argument);
    }
    for (size_t i = 0; i < original->block_count; i++) {
        const mil_block *block = original->blocks[i];
        mil_block *inner = arena_allocate(job->arena, 1, sizeof *inner);
        inner->input_count = block->input_count;
        inner->inputs = copy_all(job, block->inputs, block->input_count, copy_variable);
        copy_body(job, block, inner);
        ARENA_APPEND(job->arena, copy->blocks, copy->block_count, inner);
    }
    copy->outputs = copy_all(job, original->outputs, original->output_count, copy_variable);
    return copy;
}

static void copy_body(closing *job, const mil_block *original, mil_block *copy) {
    for (size_t i = 0; i < original->operation_count; i++) {
        if (mil_operation_is(original->operations[i], "const"))
            continue;
        mil_operation *operation = copy_operation(job, original->operations[i]);
        ARENA_APPEND(job->arena, copy->operations, copy->operation_count, operation);
    }
    copy->output_count = original->output_count;
    copy->outputs = copy_all(job, original->outputs, original->output_count, copy_read);
}

/* The step's one output starts with this, and the block's outputs follow. */
typedef struct {
    error_info error;
    int32_t is_well;
} outcome;

enum {
    OUTCOME_WORDS = sizeof(outcome) / sizeof(cpu_word)
};

static void run_varying(const kernel_call *call) {
    outcome *result = call->outputs[0];
    result->is_well =
        interpret(call->parameters, call->inputs, (cpu_word *)(result + 1), &result->error);
}

static cpu_shape room_for(op_context *op, size_t index) {
    const mil_variable *result = op_operation(op)->outputs[index];
    if (!mil_type_is_fixed(&result->type) || result->type.dtype == MIL_FP64 ||
        result->type.dtype == MIL_BF16)
        op_invalid(op, "`%s` needs a fixed shape, and a type that the cpu engine computes with",
                   result->name);
    return op_declared_shape(op, index);
}

static void plan_varying(op_context *op) {
    const mil_operation *operation = op_operation(op);
    size_t count = operation->output_count;
    if (operation->block_count != 1 || !has_form(operation->blocks[0], 0, count))
        op_invalid(op, "it needs one block, with an output for each of its results");
    closed_block block = {.opset_version = op_opset(op),
                          .rooms = op_allocate(op, count, sizeof *block.rooms)};
    closing job = {op, op_arena(op), &block, {.arena = op_arena(op)}};
    copy_body(&job, operation->blocks[0], &block.body);
    size_t words = OUTCOME_WORDS;
    for (size_t i = 0; i < count; i++) {
        cpu_shape shape = room_for(op, i);
        block.rooms[i] = op_count(op, &shape);
        words += block.rooms[i];
        /* For messages, since users know it by the name that it has outside. */
        block.body.outputs[i]->name = copy_text(&job, operation->outputs[i]->name);
    }
    /* As a variable, it keeps a step that draws random numbers from being taken for a constant. */
    const cpu_tensor *all = op_variable(op, MIL_INT32, &(cpu_shape){1, {words}});
    op_add_step(op, &(op_step){run_varying, PARAMETERS(block), .many_inputs = job.inputs,
                               .many_input_count = job.input_count, .outputs = {all},
                               .cost = GUESSED_COST});
    op_guard_with_error(op, op_slice(op, all, 0, OUTCOME_WORDS - 1, 1, 1), all);
    for (size_t i = 0, start = OUTCOME_WORDS; i < count; start += block.rooms[i++]) {
        const cpu_tensor *room = op_slice(op, all, 0, start, block.rooms[i], 1);
        room = op_retype(op, room, block.body.outputs[i]->type.dtype);
        op_result(op, op_shaped(op, room, room_for(op, i)));
    }
}

const op_row varying_ops[] = {
    {"non_zero", plan_non_zero, .only_moves = true},
    {"varying", plan_varying, .only_moves = true},
    {0},
};
