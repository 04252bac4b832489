/* The `ane` engine: Apple's private framework behind the engine table. */
#include "daemon/engine/ane/engine.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/engine/ane/device.h"
#include "daemon/engine/ane/program.h"
#include "daemon/engine/ane/request.h"
#include "daemon/engine/ane/self_test.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "import.pb-c.h"
#include "proto/system/framework.h"

enum {
    /* The framework lets two evals in at once and makes a third wait. */
    CONCURRENCY = 2,
    /* About 126 programs can be loaded, perhaps by all processes together. */
    LOAD_SLOTS = 96,
};

struct engine_binding {
    const apple_model *model;
    object request;
};

static const model_route *route;

const char *ane_route_name(void) {
    return route->name;
}

static bool try_route(const model_route *candidate, const engine_options *options,
                      error_info *error) {
    route = candidate;
    return self_test_run(options->scratch_folder, error);
}

static bool choose_route(const engine_options *options, error_info *error) {
    if (options->in_memory)
        return try_route(&memory_route, options, error);
    if (try_route(&client_route, options, error))
        return true;
    error_info second;
    if (error->code == CODE_BUSY || !try_route(&memory_route, options, &second))
        return false;
    log_write(LOG_LEVEL_WARNING, "using the in-memory route, as the client route failed: %s",
              error->message);
    return true;
}

static bool open_engine(const engine_options *options, engine_info *info, error_info *error) {
    if (!device_open(error)) {
        error->code = CODE_UNAVAILABLE;
        return false;
    }
    /* A full engine is not a broken one: it is worth opening again later. */
    if (!choose_route(options, error))
        return FAIL(error, error->code == CODE_BUSY ? CODE_BUSY : CODE_UNAVAILABLE,
                    "the self-test failed: %s", error->message);
    *info = (engine_info){
        .is_standin = !frameworks_are_apples,
        .needs_iosurface = true,
        .concurrency = CONCURRENCY,
        .load_slots = LOAD_SLOTS,
    };
    snprintf(info->chip, sizeof info->chip, "%s", this_device.chip);
    snprintf(info->os_build, sizeof info->os_build, "%s", this_device.os_build);
    snprintf(info->target, sizeof info->target, "%s", this_device.target);
    return true;
}

static bool compile(const variant *source, error_info *error) {
    return program_compile(route, source, error);
}

static bool load(const variant *source, bool just_compiled, engine_program **out,
                 error_info *error) {
    return program_load(route, source, just_compiled, out, error);
}

/* Apple does not say, but loaded weights are known to stay in memory. */
static uint64_t resident_bytes(const engine_program *program) {
    return program->source->description->weight_bytes;
}

static engine_tensor tensor(const engine_program *program, size_t function, size_t index) {
    return program->procedures[function].tensors[index].wanted;
}

static bool bind_function(engine_program *program, size_t function, const engine_buffer *buffers,
                          engine_binding **out, error_info *error) {
    object request;
    if (!request_create(&program->procedures[function], buffers, &request, error))
        return false;
    *out = copy_bytes(&(engine_binding){&program->model, request}, sizeof **out);
    return true;
}

static bool eval(engine_binding *binding, error_info *error) {
    return model_evaluate(binding->model, binding->request, error);
}

static void unbind(engine_binding *binding) {
    ns_release(binding->request);
    free(binding);
}

const engine ane_engine = {
    .name = "ane",
    .open = open_engine,
    .compile = compile,
    .load = load,
    .resident_bytes = resident_bytes,
    .tensor = tensor,
    .bind = bind_function,
    .eval = eval,
    .unbind = unbind,
    .unload = program_unload,
    .purge = program_purge,
};
