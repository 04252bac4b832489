/* Binding works out every address, so that an eval is one call a step. */
#include <stdlib.h>

#include "daemon/engine/cpu/run/loaded.h"
#include "daemon/engine/cpu/run/pool.h"
#include "daemon/engine/cpu/run/store.h"

enum {
    WORK_BETWEEN_QUESTIONS = 50000 /* In rough nanoseconds. */
};

struct cpu_binding {
    cpu_program *program;
    const loaded_function *function;
    const char *addressed; /* The workspace that the calls point into. */

    /* The eval that is under way, if it has a workspace. */
    memory_block workspace;
    size_t next_step;
    uint64_t turns;

    kernel_call calls[]; /* One a step. The addresses that they point to follow. */
};

static void **addresses_of(cpu_binding *binding) {
    return (void **)&binding->calls[binding->function->step_count];
}

static void point_into(cpu_binding *binding, char *workspace) {
    const loaded_function *function = binding->function;
    void **addresses = addresses_of(binding);
    for (size_t i = 0; i < function->operand_count; i++) {
        if (function->operands[i].kind == OPERAND_WORKSPACE)
            addresses[i] = workspace + function->operands[i].place;
    }
    for (size_t i = 0; i < function->step_count; i++)
        binding->calls[i].scratch = workspace + binding->program->temporary_bytes;
    binding->addressed = workspace;
}

static void *fixed_address(const cpu_program *program, loaded_operand operand,
                           void *const *buffers) {
    if (operand.kind == OPERAND_CONSTANT)
        return program->stored ? program->stored[operand.place]->block.base
                               : program->constants.base + operand.place;
    return operand.kind == OPERAND_PORT ? buffers[operand.place] : NULL;
}

bool cpu_bind(cpu_program *program, size_t function, void *const *buffers, cpu_binding **out,
              error_info *error) {
    const loaded_function *loaded = &program->functions[function];
    cpu_binding *binding = malloc(sizeof *binding + loaded->step_count * sizeof(kernel_call) +
                                  loaded->operand_count * sizeof(void *));
    if (!binding)
        return FAIL(error, CODE_NO_MEMORY, "no memory to bind `%s`", loaded->described.name);
    *binding = (cpu_binding){.program = program, .function = loaded};
    void **addresses = addresses_of(binding);
    for (size_t i = 0; i < loaded->operand_count; i++)
        addresses[i] = fixed_address(program, loaded->operands[i], buffers);
    for (size_t i = 0; i < loaded->step_count; i++) {
        const loaded_step *step = &loaded->steps[i];
        binding->calls[i] = (kernel_call){
            .parameters = step->parameters,
            .inputs = (const void *const *)addresses,
            .outputs = addresses + step->input_count,
            .end = step->tasks,
        };
        addresses += step->input_count + step->output_count;
    }
    *out = binding;
    return true;
}

void cpu_unbind(cpu_binding *binding) {
    free(binding);
}

static bool begin(cpu_binding *binding, error_info *error) {
    if (!workspace_take(binding->program->workspaces, &binding->workspace, error))
        return false;
    if (binding->addressed != binding->workspace.base)
        point_into(binding, binding->workspace.base);
    binding->next_step = 0;
    binding->turns = 0;
    return true;
}

void cpu_abandon(cpu_binding *binding) {
    workspace_return(binding->program->workspaces, &binding->workspace);
}

static bool is_taken(const loaded_step *jump, const kernel_call *call) {
    const int32_t *condition = jump->input_count ? call->inputs[0] : NULL;
    return !condition || !*condition;
}

static bool take_jump(cpu_binding *binding, const loaded_step *jump, const kernel_call *call,
                      error_info *error) {
    uint64_t limit = binding->program->loop_turns;
    if (jump->input_count > 1) {
        *error = *(const error_info *)call->inputs[1];
        return false;
    }
    if (jump->parameters)
        return FAIL(error, CODE_INVALID_ARGUMENT, "%s", (const char *)jump->parameters);
    if (jump->target < binding->next_step && binding->turns++ == limit)
        return FAIL(error, CODE_LIMIT, "the loops of `%s` had not ended after %llu turns",
                    binding->function->described.name, (unsigned long long)limit);
    binding->next_step = jump->target;
    return true;
}

static bool run_steps(cpu_binding *binding, bool has_pool, bool (*should_pause)(void *context),
                      void *context, error_info *error) {
    const loaded_function *function = binding->function;
    for (uint64_t work = 0; binding->next_step < function->step_count;) {
        if (work >= WORK_BETWEEN_QUESTIONS) {
            if (should_pause && binding->next_step <= function->first_store &&
                should_pause(context))
                return true;
            work = 0;
        }
        const loaded_step *step = &function->steps[binding->next_step];
        const kernel_call *call = &binding->calls[binding->next_step++];
        work += step->cost;
        if (has_pool && step->is_shared)
            pool_run(step->kernel, call, binding->program->scratch_bytes);
        else if (step->kernel)
            step->kernel(call);
        else if (is_taken(step, call) && !take_jump(binding, step, call, error))
            return false;
    }
    return true;
}

bool cpu_advance(cpu_binding *binding, bool (*should_pause)(void *context), void *context,
                 bool *is_done, error_info *error) {
    if (!binding->workspace.base && !begin(binding, error))
        return false;
    bool has_pool = binding->function->uses_pool && pool_acquire();
    bool succeeded = run_steps(binding, has_pool, should_pause, context, error);
    if (has_pool)
        pool_release();
    *is_done = succeeded && binding->next_step == binding->function->step_count;
    if (*is_done || !succeeded)
        cpu_abandon(binding);
    return succeeded;
}

bool cpu_eval(cpu_binding *binding, error_info *error) {
    bool is_done;
    return cpu_advance(binding, NULL, NULL, &is_done, error);
}
