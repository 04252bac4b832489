#include "client/lib/models/model.h"

#include <stdlib.h>

#include "client/lib/models/facts.h"

aneb_model *model_create(aneb_client *client, const Aneb__Model *wire, error_info *error) {
    aneb_model_info *info = facts_of_model(wire, error);
    aneb_model *model = info ? allocate(1, sizeof *model, error) : NULL;
    if (!model) {
        free(info);
        return NULL;
    }
    *model = (aneb_model){.client = client_retain(client), .handle = wire->handle, .info = info};
    return model;
}

void aneb_model_free(aneb_model *model) {
    if (!model)
        return;
    if (model->runner)
        model->free_runner(model->runner);
    client_release(model->client, model->handle);
    free(model->info);
    free(model);
}

aneb_status aneb_load_source(aneb_client *client, const aneb_source *source,
                             const aneb_load_options *options, aneb_model **out) {
    aneb_job *job = NULL;
    aneb_status status = aneb_load_begin(client, source, options, &job);
    if (status == ANEB_OK)
        status = aneb_job_step(job, ANEB_FOREVER);
    if (status == ANEB_OK)
        *out = aneb_job_take_model(job);
    aneb_job_free(job);
    return status;
}

aneb_status aneb_load(aneb_client *client, const char *model, const aneb_load_options *options,
                      aneb_model **out) {
    aneb_source *source = NULL;
    aneb_status status = aneb_source_open(model, &source);
    if (status == ANEB_OK)
        status = aneb_load_source(client, source, options, out);
    aneb_source_free(source);
    return status;
}

aneb_status aneb_describe(aneb_client *client, const aneb_source *source, aneb_signature **out) {
    aneb_job *job = NULL;
    aneb_status status = aneb_describe_begin(client, source, &job);
    if (status == ANEB_OK)
        status = aneb_job_step(job, ANEB_FOREVER);
    if (status == ANEB_OK)
        *out = aneb_job_take_signature(job);
    aneb_job_free(job);
    return status;
}

const aneb_model_info *aneb_model_get_info(const aneb_model *model) {
    return model->info;
}

static named_port port_at(const void *info, size_t index) {
    const aneb_port *port = ((const aneb_model_info *)info)->ports[index];
    return (named_port){port->name, (Aneb__Role)port->role};
}

port_names model_port_names(const aneb_model *model) {
    return (port_names){model->info, model->info->port_count, port_at};
}

const aneb_port *aneb_model_find_port(const aneb_model *model, const char *name) {
    error_info *error = last_error();
    if (!REQUIRE(model, error) || !REQUIRE(name, error))
        return NULL;
    ptrdiff_t place = port_names_find(model_port_names(model), name, 0, error);
    return place < 0 ? NULL : model->info->ports[place];
}

aneb_status aneb_model_prepare(aneb_model *model, aneb_preparation preparation) {
    error_info *error = last_error();
    if (!REQUIRE(model, error))
        return status_of(false);
    Aneb__Prepare prepare = ANEB__PREPARE__INIT;
    prepare.model = model->handle;
    prepare.residency = (Aneb__Residency)preparation;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_PREPARE;
    request.prepare = &prepare;
    Aneb__Reply *reply = client_call(model->client, &request, ANEB__REPLY__BODY_DONE, error);
    if (!reply)
        return status_of(false);
    aneb__reply__free_unpacked(reply, NULL);
    return ANEB_OK;
}
