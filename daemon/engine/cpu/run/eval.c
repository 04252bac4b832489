/* Binding works out every address, so that an eval is one call a step. */
#include <stdlib.h>

#include "daemon/engine/cpu/run/loaded.h"
#include "daemon/engine/cpu/run/pool.h"

struct cpu_binding {
    cpu_program *program;
    const loaded_function *function;
    kernel_call calls[]; /* One a step. The addresses that they point to follow. */
};

static void *address_of(const cpu_program *program, loaded_operand operand, void *const *buffers) {
    switch (operand.kind) {
    case OPERAND_WORKSPACE:
        return program->workspace.base + operand.place;
    case OPERAND_CONSTANT:
        return program->constants.base + operand.place;
    case OPERAND_PORT:
        return buffers[operand.place];
    default:
        return NULL;
    }
}

bool cpu_bind(cpu_program *program, size_t function, void *const *buffers, cpu_binding **out,
              error_info *error) {
    const loaded_function *loaded = &program->functions[function];
    cpu_binding *binding = malloc(sizeof *binding + loaded->step_count * sizeof(kernel_call) +
                                  loaded->operand_count * sizeof(void *));
    if (!binding)
        return FAIL(error, CODE_NO_MEMORY, "no memory to bind `%s`", loaded->described.name);
    binding->program = program;
    binding->function = loaded;
    void **addresses = (void **)&binding->calls[loaded->step_count];
    for (size_t i = 0; i < loaded->operand_count; i++)
        addresses[i] = address_of(program, loaded->operands[i], buffers);
    for (size_t i = 0; i < loaded->step_count; i++) {
        const loaded_step *step = &loaded->steps[i];
        binding->calls[i] = (kernel_call){
            .parameters = step->parameters,
            .inputs = (const void *const *)addresses,
            .outputs = addresses + step->input_count,
            .end = step->tasks,
            .scratch = program->workspace.base + program->temporary_bytes,
        };
        addresses += step->input_count + step->output_count;
    }
    *out = binding;
    return true;
}

void cpu_unbind(cpu_binding *binding) {
    free(binding);
}

static bool is_taken(const loaded_step *jump, const kernel_call *call) {
    const int32_t *condition = jump->input_count ? call->inputs[0] : NULL;
    return !condition || !*condition;
}

static bool run_steps(const cpu_binding *binding, bool has_pool, error_info *error) {
    const loaded_function *function = binding->function;
    uint64_t turns = 0;
    for (size_t next = 0; next < function->step_count;) {
        const loaded_step *step = &function->steps[next];
        const kernel_call *call = &binding->calls[next++];
        if (has_pool && step->is_shared) {
            pool_run(step->kernel, call, binding->program->scratch_bytes);
        } else if (step->kernel) {
            step->kernel(call);
        } else if (is_taken(step, call)) {
            if (step->parameters)
                return FAIL(error, CODE_INVALID_ARGUMENT, "%s", (const char *)step->parameters);
            if (step->target < next && turns++ == binding->program->loop_turns)
                return FAIL(error, CODE_LIMIT, "the loops of `%s` had not ended after %llu turns",
                            function->described.name, (unsigned long long)(turns - 1));
            next = step->target;
        }
    }
    return true;
}

bool cpu_eval(cpu_binding *binding, error_info *error) {
    cpu_program *program = binding->program;
    pthread_mutex_lock(&program->lock);
    bool has_pool = binding->function->uses_pool && pool_acquire();
    bool has_ended = run_steps(binding, has_pool, error);
    if (has_pool)
        pool_release();
    pthread_mutex_unlock(&program->lock);
    return has_ended;
}
