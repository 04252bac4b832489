#include "daemon/broker/objects/runner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/broker/workers/questions.h"
#include "daemon/os/memory.h"
#include "proto/port.h"

static uint64_t packed_bytes(const Aneb__Port *port) {
    tensor_layout layout = port_packed_layout(port);
    return tensor_extent(&layout);
}

static bool check_model(const model *loaded, error_info *error) {
    const Aneb__VariantFunction *function = model_ports(loaded);
    uint64_t room[] = {
        [ANEB__ROLE__ROLE_INPUT] = chunk_limit(), [ANEB__ROLE__ROLE_OUTPUT] = chunk_limit()};
    for (size_t i = 0; i < function->n_ports; i++) {
        const Aneb__Port *port = function->ports[i]->port;
        if (port->role == ANEB__ROLE__ROLE_STATE)
            return FAIL(error, CODE_INVALID_ARGUMENT,
                        "Run cannot keep the state %s; bind it to a surface in a plan", port->name);
        if (packed_bytes(port) > room[port->role]) {
            return FAIL(error, CODE_LIMIT,
                        "Run carries at most %" PRIu64
                        " bytes each way (a quarter of max-frame-bytes), "
                        "and the port %s is past that; use surfaces and a plan",
                        chunk_limit(), port->name);
        }
        room[port->role] -= packed_bytes(port);
    }
    return true;
}

static bool check_input(const model *loaded, const Aneb__Tensor *input, size_t guess, bool *given,
                        error_info *error) {
    ptrdiff_t index = port_names_give(model_port_names(loaded), input->name, guess, given, error);
    if (index < 0)
        return false;
    const Aneb__Port *port = model_ports(loaded)->ports[index]->port;
    tensor_layout layout = port_packed_layout(port);
    char text[TENSOR_TEXT_SIZE];
    return input->data.len == packed_bytes(port) ||
           FAIL(error, CODE_INVALID_ARGUMENT,
                "the input %s is %s, which is %" PRIu64 " bytes, not %zu", port->name,
                tensor_describe(&layout, text), packed_bytes(port), input->data.len);
}

static bool check_inputs(const model *loaded, const Aneb__Run *request, error_info *error) {
    const Aneb__VariantFunction *function = model_ports(loaded);
    bool *given = allocate_array(function->n_ports, sizeof *given);
    bool valid = true;
    for (size_t i = 0; valid && i < request->n_inputs; i++)
        valid = check_input(loaded, request->inputs[i], i, given, error);
    const char *missing = valid ? port_names_missing(model_port_names(loaded), given) : NULL;
    free(given);
    return missing ? FAIL(error, CODE_INVALID_ARGUMENT, "the input %s is missing", missing) : valid;
}

/* They are mapped now, so that nothing can fail later. */
static plan *create_plan(model *loaded, error_info *error) {
    const Aneb__VariantFunction *function = model_ports(loaded);
    claim **surfaces = allocate_array(function->n_ports, sizeof *surfaces);
    bool created = true;
    for (size_t i = 0; created && i < function->n_ports; i++) {
        Aneb__CreateSurface options = ANEB__CREATE_SURFACE__INIT;
        options.bytes = packed_bytes(function->ports[i]->port);
        surfaces[i] = claim_create(loaded->owner, &options, error);
        created = surfaces[i] && surface_map(surfaces[i]->memory, error);
    }
    plan *steps = created ? plan_create_single(loaded, surfaces, error) : NULL;
    for (size_t i = 0; i < function->n_ports; i++)
        claim_release(surfaces[i]);
    free(surfaces);
    return steps;
}

typedef struct {
    runner *server;
    void (*on_known)(session *client);
} announcement;

static void on_synced(void *context, const Aneb__Loaded *loaded, const error_info *error) {
    (void)loaded;
    (void)error; /* A device that is lost ends the session. */
    announcement *job = context;
    job->server->is_known = true;
    job->on_known(job->server->steps->owner);
    runner_release(job->server);
    free(job);
}

static bool create_runner(model *loaded, void (*on_known)(session *client), error_info *error) {
    plan *steps = check_model(loaded, error) ? create_plan(loaded, error) : NULL;
    if (!steps)
        return false;
    loaded->runner = allocate(sizeof *loaded->runner);
    *loaded->runner = (runner){.references = 2, .steps = steps};
    announcement job = {loaded->runner, on_known};
    device_sync(steps->device, on_synced, copy_bytes(&job, sizeof job));
    return true;
}

runner *runner_for(const call *asked, void (*on_known)(session *client), error_info *error) {
    const Aneb__Run *request = asked->request->run;
    model *loaded = session_find(asked->session, request->model, &model_handle, error);
    if (!loaded || (!loaded->runner && !create_runner(loaded, on_known, error)) ||
        !check_inputs(loaded, request, error))
        return NULL;
    loaded->runner->references++;
    return loaded->runner;
}

void runner_release(runner *server) {
    if (!server || --server->references > 0)
        return;
    plan_free(server->steps);
    free(server);
}

void runner_write_inputs(runner *server, const Aneb__Run *request) {
    const plan_step *step = server->steps->steps;
    for (size_t i = 0; i < request->n_inputs; i++) {
        const Aneb__Tensor *input = request->inputs[i];
        error_info impossible;
        ptrdiff_t port = model_find_port(step->model, input->name, i, &impossible);
        if (input->data.len > 0)
            memcpy(step->surfaces[port]->memory->base, input->data.data, input->data.len);
    }
}

void runner_reply(runner *server, call *asked, Aneb__Completion *completion) {
    const plan_step *step = server->steps->steps;
    const Aneb__VariantFunction *function = model_ports(step->model);
    Aneb__Tensor *outputs = allocate_array(function->n_ports, sizeof *outputs);
    completion->outputs = allocate_array(function->n_ports, sizeof *completion->outputs);
    for (size_t i = 0; i < function->n_ports && !completion->error; i++) {
        const surface *memory = step->surfaces[i]->memory;
        if (function->ports[i]->port->role != ANEB__ROLE__ROLE_OUTPUT)
            continue;
        aneb__tensor__init(&outputs[i]);
        outputs[i].name = function->ports[i]->port->name;
        outputs[i].data = (ProtobufCBinaryData){memory->asked_bytes, memory->base};
        completion->outputs[completion->n_outputs++] = &outputs[i];
    }
    call_reply(asked, REPLY(COMPLETION, completion, completion));
    free(completion->outputs);
    free(outputs);
}
