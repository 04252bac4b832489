/* One step of a plan: its binding, and the copies around it where the engine cannot use a surface
 * as it is. */
#include "daemon/worker/plan.h"

#include <stdlib.h>

#include "daemon/os/memory.h"

/* A tensor that needs attention at every eval: a copy, or a lock for an engine that is the CPU. */
typedef struct transfer {
    bool is_output;
    surface *client;
    surface *staging;
    tensor_layout client_layout;
    tensor_layout device_layout;
} transfer;

static void free_transfers(step *work) {
    for (size_t i = 0; i < work->transfer_count; i++)
        surface_release(work->transfers[i].staging);
    free(work->transfers);
    work->transfers = NULL;
    work->transfer_count = 0;
}

void step_unbind(step *work) {
    list_remove(&work->bound_link);
    if (work->binding)
        worker.engine->unbind(work->binding);
    work->binding = NULL;
    free_transfers(work);
}

static bool choose_buffer(step *work, size_t index, const surface_facts *const *facts,
                          engine_buffer *out, error_info *error) {
    const variant_function *function = &work->program->source.functions[work->function];
    const variant_tensor *tensor = &function->tensors[index];
    engine_tensor wanted = worker.engine->tensor(work->program->loaded, work->function, index);
    surface *client = work->surfaces[tensor->port];
    if (client->failure) {
        *error = *client->failure;
        return false;
    }
    surface *staging = NULL;
    if (staging_needed(worker.device.needs_iosurface, function, index, &wanted, facts)) {
        staging = surface_create_staging(wanted.bytes, error);
        if (!staging)
            return false;
    }
    if (staging || (client->facts.is_iosurface && !worker.device.needs_iosurface)) {
        work->transfers = grow_array(work->transfers, work->transfer_count, sizeof(transfer));
        work->transfers[work->transfer_count++] = (transfer){
            .is_output = tensor->is_output,
            .client = client,
            .staging = staging,
            .client_layout = surface_layout(&client->facts, &tensor->layout),
            .device_layout = wanted.layout,
        };
    }
    *out = surface_buffer(staging ? staging : client);
    return true;
}

static bool bind_step(step *work, error_info *error) {
    size_t count = work->program->source.functions[work->function].tensor_count;
    engine_buffer *buffers = allocate_array(count, sizeof *buffers);
    const surface_facts **facts = allocate_array(work->port_count, sizeof *facts);
    for (size_t i = 0; i < work->port_count; i++)
        facts[i] = &work->surfaces[i]->facts;
    bool bound = true;
    for (size_t i = 0; bound && i < count; i++)
        bound = choose_buffer(work, i, facts, &buffers[i], error);
    bound = bound && worker.engine->bind(work->program->loaded, work->function, buffers,
                                         &work->binding, error);
    if (!bound)
        free_transfers(work);
    free(facts);
    free(buffers);
    return bound;
}

static void before_eval(const transfer *tensor) {
    if (!tensor->staging)
        surface_lock(tensor->client, !tensor->is_output);
    else if (!tensor->is_output)
        surface_copy(tensor->staging, &tensor->device_layout, tensor->client,
                     &tensor->client_layout);
}

static void after_eval(const transfer *tensor, bool succeeded) {
    if (!tensor->staging)
        surface_unlock(tensor->client, !tensor->is_output);
    else if (tensor->is_output && succeeded)
        surface_copy(tensor->client, &tensor->client_layout, tensor->staging,
                     &tensor->device_layout);
}

bool step_run(step *work, error_info *error) {
    if (!work->binding && !bind_step(work, error))
        return false;
    for (size_t i = 0; i < work->transfer_count; i++)
        before_eval(&work->transfers[i]);
    bool succeeded = worker.engine->eval(work->binding, error);
    for (size_t i = 0; i < work->transfer_count; i++)
        after_eval(&work->transfers[i], succeeded);
    return succeeded;
}
