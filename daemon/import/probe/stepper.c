#include "daemon/import/probe/stepper.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/program.h"
#include "daemon/import/excerpts/clone.h"
#include "daemon/import/excerpts/constants.h"
#include "daemon/import/passes/operands.h"
#include "daemon/os/memory.h"
#include "proto/system/clock.h"

enum {
    TIMED_RUNS = 5,
    NO_SEED = -1
};

typedef struct {
    stepper *steps;
    const mil_operation *operation;
} reading;

static mil_type in_world(const stepper *steps, mil_type type) {
    if (steps->in_fp32 && type.dtype == MIL_FP16)
        type.dtype = MIL_FP32;
    return type;
}

static void *hold(stepper *steps, const mil_variable *variable) {
    held_tensor *held = &steps->tensors[variable->index];
    held->type = in_world(steps, variable->type);
    held->data = allocate(mil_type_bytes(&held->type) + 1);
    return held->data;
}

static void note_reader(mil_variable *read, void *context) {
    const reading *job = context;
    job->steps->last_readers[read->index] = job->operation;
}

static void note_lasting(mil_variable *read, void *steps) {
    ((stepper *)steps)->last_readers[read->index] = NULL;
}

bool stepper_takes(const mil_operation *operation) {
    for (size_t i = 0; i < operation->output_count; i++) {
        const mil_variable *output = operation->outputs[i];
        if (mil_is_constant(output) || output->type.kind != MIL_TENSOR ||
            !mil_type_is_fixed(&output->type))
            return false;
    }
    return operation->output_count > 0;
}

stepper stepper_start(mil_function *function, bool in_fp32) {
    constants_mark(function);
    const mil_block *body = &function->body;
    stepper steps = {function, in_fp32,
                     allocate_array(function->variable_count + 1, sizeof *steps.tensors),
                     allocate_array(function->variable_count + 1, sizeof *steps.last_readers)};
    for (size_t i = 0; i < body->operation_count; i++)
        mil_visit_reads(body->operations[i], note_reader, &(reading){&steps, body->operations[i]});
    for (size_t i = 0; i < body->operation_count; i++) {
        if (!stepper_takes(body->operations[i]))
            mil_visit_reads(body->operations[i], note_lasting, &steps);
    }
    for (size_t i = 0; i < body->output_count; i++)
        note_lasting(body->outputs[i], &steps);
    for (size_t i = 0; i < body->input_count; i++)
        hold(&steps, body->inputs[i]);
    return steps;
}

void stepper_free(stepper *steps) {
    for (size_t i = 0; i < steps->function->variable_count; i++)
        free(steps->tensors[i].data);
    free(steps->tensors);
    free(steps->last_readers);
}

static void drop_if_last(mil_variable *read, void *context) {
    const reading *job = context;
    if (job->steps->last_readers[read->index] != job->operation)
        return;
    free(job->steps->tensors[read->index].data);
    job->steps->tensors[read->index].data = NULL;
}

void stepper_pass(stepper *steps, const mil_operation *operation) {
    mil_visit_reads(operation, drop_if_last, &(reading){steps, operation});
}

/* One op as a program of its own. */
typedef struct {
    stepper *steps;
    size_t buffer_count;
    void **buffers;
} excerpt;

static mil_variable *supply_held(cloner *job, mil_variable *source) {
    excerpt *alone = job->context;
    const held_tensor *held = &alone->steps->tensors[source->index];
    if (!held->data)
        return NULL;
    ARENA_APPEND(&job->to.builder.program->arena, alone->buffers, alone->buffer_count, held->data);
    return clone_add_input(job, source->name, &held->type);
}

/* What is still float16 by now is a constant, or the name of a type. */
static mil_variable *widened(rewriter *pass, const char *argument, mil_variable *read) {
    const char *text = mil_value_string(read->value);
    if (text && strstr(argument, "dtype") && strcmp(text, "fp16") == 0)
        return constant_string(pass, "fp32");
    if (read->type.dtype != MIL_FP16)
        return read;
    mil_type type = read->type;
    type.dtype = MIL_FP32;
    mil_variable *wide = mil_variable_new(&pass->builder, "wide", &type);
    rewrite_emit_into(pass, "cast", wide,
                      OPERANDS({"x", read}, {"dtype", constant_string(pass, "fp32")}));
    return wide;
}

static bool widen_block_inputs(mil_operation *operation, void *steps) {
    for (size_t i = 0; i < operation->block_count; i++) {
        const mil_block *block = operation->blocks[i];
        for (size_t j = 0; j < block->input_count; j++)
            block->inputs[j]->type = in_world(steps, block->inputs[j]->type);
    }
    return true;
}

static void widen_operation(rewriter *pass, const stepper *steps, mil_operation *operation) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        for (size_t j = 0; j < argument->count; j++)
            argument->variables[j] = widened(pass, argument->name, argument->variables[j]);
    }
    for (size_t i = 0; i < operation->block_count; i++) {
        rewriter inside = *pass;
        inside.block = operation->blocks[i];
        for (size_t j = 0; j < inside.block->output_count; j++)
            inside.block->outputs[j] = widened(&inside, "", inside.block->outputs[j]);
    }
    for (size_t i = 0; i < operation->output_count; i++)
        operation->outputs[i]->type = in_world(steps, operation->outputs[i]->type);
}

/* Two runs can be compared only if they draw the same random numbers. */
static bool adapt(rewriter *pass, mil_operation *operation, void *context) {
    const stepper *steps = context;
    if (operand_integer(operation, "seed", 0) == NO_SEED)
        mil_find_argument(operation, "seed")->variables[0] =
            constant_integer(pass, MIL_INT32, mil_origin(operation)->outputs[0]->index);
    if (steps->in_fp32 && !mil_operation_is_constexpr(operation) &&
        !mil_operation_is(operation, "const"))
        widen_operation(pass, steps, operation);
    return rewrite_keep(pass, operation);
}

static void copy_alone(mil_program *scratch, excerpt *alone, const mil_operation *operation) {
    cloner job = clone_start(scratch, alone->steps->function, supply_held, alone);
    for (size_t i = 0; i < operation->output_count; i++)
        clone_add_output(&job, clone_variable(&job, operation->outputs[i]));
    mil_function *function = clone_finish(&job);
    ARENA_APPEND(&scratch->arena, scratch->functions, scratch->function_count, function);
    mil_walk(&function->body, widen_block_inputs, alone->steps);
    rewrite_function(scratch, function, adapt, alone->steps, NULL);
    for (size_t i = 0; i < operation->output_count; i++) {
        void *data = hold(alone->steps, operation->outputs[i]);
        ARENA_APPEND(&scratch->arena, alone->buffers, alone->buffer_count, data);
    }
}

static bool time_evals(cpu_binding *binding, int64_t *least, error_info *error) {
    *least = INT64_MAX;
    for (int i = 0; i < TIMED_RUNS; i++) {
        int64_t start = clock_now();
        if (!cpu_eval(binding, error))
            return false;
        int64_t taken = clock_now() - start;
        *least = taken < *least ? taken : *least;
    }
    return true;
}

bool stepper_run(stepper *steps, const mil_operation *operation, int64_t *nanoseconds,
                 error_info *error) {
    mil_program *scratch = mil_program_new(operation->outputs[0]->name);
    excerpt alone = {steps};
    copy_alone(scratch, &alone, operation);
    cpu_program *loaded = NULL;
    cpu_binding *binding = NULL;
    bool has_run =
        cpu_program_create(scratch, &cpu_default_limits, &loaded, error) &&
        cpu_bind(loaded, 0, alone.buffers, &binding, error) &&
        (nanoseconds ? time_evals(binding, nanoseconds, error) : cpu_eval(binding, error));
    if (binding)
        cpu_unbind(binding);
    cpu_program_free(loaded);
    mil_program_free(scratch);
    return has_run;
}

json_t *stepper_describe(const mil_operation *operation) {
    const mil_operation *origin = mil_origin(operation);
    uint32_t line = origin->position.line;
    return json_pack("{ss? ss? so}", "op", origin->name, "variable", origin->outputs[0]->name,
                     "line", line ? json_integer(line) : json_null());
}
