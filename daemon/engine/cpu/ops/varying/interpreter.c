#include "daemon/engine/cpu/ops/varying/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/program.h"
#include "proto/base/half.h"

enum {
    MOST_MEBIBYTES = 1024, /* For all the block's tensors, and the working memory of one op. */
    MOST_OPERATIONS = 100000
};

#define MOST_WORK UINT64_C(5000000000) /* In rough nanoseconds, for one op. */

/* A variable as one eval sees it: a constant, once it has been computed. */
typedef struct {
    mil_variable variable;
    mil_value value;
    size_t bytes;
} slot;

typedef struct {
    const closed_block *block;
    slot *slots;
    size_t free_bytes;
    size_t operations_run;
    error_info *error;
} interpreter;

static slot *slot_of(const interpreter *run, const mil_variable *variable) {
    return &run->slots[variable->index];
}

static void clear(interpreter *run, const mil_variable *variable) {
    slot *place = slot_of(run, variable);
    free((void *)place->value.data);
    run->free_bytes += place->bytes;
    *place = (slot){.variable = *variable};
}

/* Gives the variable zeroed elements of that type, or returns NULL. */
static void *define(interpreter *run, const mil_variable *variable, mil_type type) {
    clear(run, variable);
    size_t bytes = mil_type_bytes(&type);
    if (bytes > run->free_bytes) {
        error_set(run->error, CODE_LIMIT,
                  "at %.100s: tensors whose shapes depend on values would take over %d MiB",
                  variable->name, MOST_MEBIBYTES);
        return NULL;
    }
    void *data = calloc(bytes + 1, 1);
    if (!data) {
        error_set(run->error, CODE_NO_MEMORY, "no memory for `%.100s`", variable->name);
        return NULL;
    }
    run->free_bytes -= bytes;
    slot *place = slot_of(run, variable);
    place->bytes = bytes;
    place->value = (mil_value){.type = type, .data = data};
    place->variable.type = type;
    place->variable.value = &place->value;
    return data;
}

static bool assign(interpreter *run, mil_variable *const *to, mil_variable *const *from,
                   size_t count) {
    for (size_t i = 0; i < count; i++) {
        const slot *source = slot_of(run, from[i]);
        if (!mil_type_compatible(&to[i]->type, &source->value.type))
            return FAIL(run->error, CODE_INVALID_ARGUMENT,
                        "`%.100s` does not have the type that `%.100s` is declared with",
                        from[i]->name, to[i]->name);
        void *data = define(run, to[i], source->value.type);
        if (!data)
            return false;
        memcpy(data, source->value.data, source->bytes);
    }
    return true;
}

static mil_variable **slots_of(const interpreter *run, mil_arena *arena,
                               mil_variable *const *variables, size_t count) {
    mil_variable **own = arena_allocate(arena, count, sizeof *own);
    for (size_t i = 0; i < count; i++)
        own[i] = &slot_of(run, variables[i])->variable;
    return own;
}

static mil_operation on_slots(const interpreter *run, mil_arena *arena, const mil_operation *from) {
    mil_operation copy = *from;
    copy.outputs = slots_of(run, arena, from->outputs, from->output_count);
    copy.arguments = arena_allocate(arena, from->argument_count, sizeof *copy.arguments);
    for (size_t i = 0; i < from->argument_count; i++) {
        mil_argument *argument = &copy.arguments[i];
        *argument = from->arguments[i];
        argument->variables = slots_of(run, arena, argument->variables, argument->count);
    }
    return copy;
}

/* The planner has written the results' shapes into their slots. */
static bool evaluate(interpreter *run, mil_arena *arena, const mil_operation *operation,
                     cpu_program *program) {
    void **buffers = arena_allocate(arena, operation->output_count, sizeof *buffers);
    for (size_t i = 0; i < operation->output_count; i++) {
        const mil_variable *output = operation->outputs[i];
        buffers[i] = define(run, output, slot_of(run, output)->variable.type);
        if (!buffers[i])
            return false;
    }
    cpu_binding *binding;
    if (!cpu_bind(program, 0, buffers, &binding, run->error))
        return false;
    bool has_run = cpu_eval(binding, run->error);
    cpu_unbind(binding);
    return has_run;
}

static bool run_alone(interpreter *run, const mil_operation *operation) {
    for (size_t i = 0; i < operation->output_count; i++)
        clear(run, operation->outputs[i]);
    mil_arena arena = {0};
    mil_operation own = on_slots(run, &arena, operation);
    mil_function function = {
        .name = "main",
        .opset_version = run->block->opset_version,
        .body = {.operation_count = 1,
                 .operations = &(mil_operation *){&own},
                 .output_count = own.output_count,
                 .outputs = own.outputs},
        .variable_count = run->block->variable_count,
    };
    mil_program source = {.file_name = "with these inputs",
                          .function_count = 1,
                          .functions = &(mil_function *){&function}};
    cpu_limits limits = cpu_default_limits;
    limits.bytes = run->free_bytes / 2; /* The results are copied out of it. */
    limits.work = MOST_WORK;
    limits.is_one_thread = true;
    cpu_program *program = NULL;
    bool has_run = cpu_program_create(&source, &limits, &program, run->error);
    if (!has_run && run->error->code == CODE_REFUSED)
        error_set(run->error, CODE_LIMIT, "at %.100s = %s(...), %s", own.outputs[0]->name, own.name,
                  run->error->message);
    else if (!has_run && run->error->code == CODE_INVALID_MODEL)
        run->error->code = CODE_INVALID_ARGUMENT;
    has_run = has_run && evaluate(run, &arena, operation, program);
    cpu_program_free(program);
    arena_free(&arena);
    return has_run;
}

static bool run_block(interpreter *run, const mil_block *block);

static bool is_true(const interpreter *run, const mil_variable *condition) {
    return mil_value_integer(&slot_of(run, condition)->value, 0) != 0;
}

static bool run_cond(interpreter *run, const mil_operation *operation) {
    const mil_block *chosen = operation->blocks[!is_true(run, mil_operand(operation, "pred"))];
    return run_block(run, chosen) &&
           assign(run, operation->outputs, chosen->outputs, operation->output_count);
}

/* The op's results hold the values between turns. */
static bool run_loop(interpreter *run, const mil_operation *operation) {
    const mil_block *test = operation->blocks[0];
    const mil_block *body = operation->blocks[1];
    mil_variable *const *values = operation->outputs;
    size_t count = operation->output_count;
    if (!assign(run, values, mil_find_argument(operation, "loop_vars")->variables, count))
        return false;
    while (assign(run, test->inputs, values, count) && run_block(run, test)) {
        if (!is_true(run, test->outputs[0]))
            return true;
        if (!assign(run, body->inputs, values, count) || !run_block(run, body) ||
            !assign(run, values, body->outputs, count))
            return false;
    }
    return false;
}

static bool count_operation(interpreter *run) {
    return ++run->operations_run <= MOST_OPERATIONS ||
           FAIL(run->error, CODE_LIMIT,
                "a loop whose shapes depend on values had not ended after %d ops", MOST_OPERATIONS);
}

static bool run_block(interpreter *run, const mil_block *block) {
    bool has_run = count_operation(run); /* So that a loop of empty blocks ends too. */
    for (size_t i = 0; has_run && i < block->operation_count; i++) {
        const mil_operation *operation = block->operations[i];
        if (operation->block_count == 0)
            has_run = count_operation(run) && run_alone(run, operation);
        else if (mil_operation_is(operation, "cond"))
            has_run = run_cond(run, operation);
        else
            has_run = run_loop(run, operation);
    }
    return has_run;
}

static bool take_input(interpreter *run, const mil_variable *input, const cpu_word *words) {
    void *data = define(run, input, input->type);
    if (!data)
        return false;
    mil_dtype dtype = input->type.dtype;
    size_t count = mil_type_count(&input->type);
    if (dtype == MIL_FP16)
        halves_from_floats(data, &words->number, count);
    else if (dtype == MIL_FP32 || dtype == MIL_INT32)
        memcpy(data, words, count * sizeof *words);
    else if (mil_dtype_is_float(dtype))
        for (size_t i = 0; i < count; i++)
            mil_element_set_number(dtype, data, i, words[i].number);
    else
        for (size_t i = 0; i < count; i++)
            mil_element_set_integer(dtype, data, i, (uint64_t)words[i].integer);
    return true;
}

static bool give_output(const interpreter *run, size_t index, cpu_word *words) {
    const mil_variable *output = run->block->body.outputs[index];
    const mil_value *value = &slot_of(run, output)->value;
    size_t count = mil_type_count(&value->type);
    size_t room = run->block->rooms[index];
    char shape[MIL_TYPE_TEXT_SIZE];
    if (count > room)
        return FAIL(run->error, CODE_LIMIT,
                    "`%.100s` has the shape %s, but an output whose shape varies has room for %zu "
                    "elements here; ask the model for less at a time",
                    output->name, mil_shape_text(value->type.shape, value->type.rank, shape), room);
    if (value->type.dtype == MIL_FP16)
        floats_from_halves(&words->number, value->data, count);
    else if (value->type.dtype == MIL_FP32 || value->type.dtype == MIL_INT32)
        memcpy(words, value->data, count * sizeof *words);
    else
        for (size_t i = 0; i < count; i++)
            words[i].integer = (int32_t)mil_value_integer(value, i);
    memset(words + count, 0, (room - count) * sizeof *words);
    return true;
}

bool interpret(const closed_block *block, const void *const *inputs, cpu_word *outputs,
               error_info *error) {
    interpreter run = {.block = block,
                       .slots = calloc(block->variable_count + 1, sizeof(slot)),
                       .free_bytes = (size_t)MOST_MEBIBYTES << 20,
                       .error = error};
    if (!run.slots)
        return FAIL(error, CODE_NO_MEMORY, "no memory for ops whose shapes depend on values");
    for (size_t i = 0; i < block->variable_count; i++)
        run.slots[i].variable = *block->variables[i];
    bool is_well = true;
    for (size_t i = 0; is_well && i < block->body.input_count; i++)
        is_well = take_input(&run, block->body.inputs[i], inputs[i]);
    is_well = is_well && run_block(&run, &block->body);
    for (size_t i = 0; is_well && i < block->body.output_count; outputs += block->rooms[i++])
        is_well = give_output(&run, i, outputs);
    for (size_t i = 0; i < block->variable_count; i++)
        clear(&run, block->variables[i]);
    free(run.slots);
    return is_well;
}
