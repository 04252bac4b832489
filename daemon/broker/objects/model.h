/* A session's handle on one function of a placement. */
#pragma once

#include "daemon/broker/clients/call.h"
#include "daemon/broker/workers/placement.h"
#include "import.pb-c.h"
#include "proto/port_names.h"

typedef struct model {
    unsigned references;
    session *owner;
    placement *placement;
    size_t function;
    bool is_pinned;
    struct runner *runner; /* Made by the first Run. */
} model;

extern const handle_kind model_handle;

/* Makes a model and answers a Load with it. It takes over the unit of QUOTA_MODELS that the caller
 * has taken. `facts` has the fields that only the load knows. */
void model_create_and_reply(call *asked, placement *subject, size_t function, Aneb__Model *facts);

model *model_retain(model *loaded);
void model_release(model *loaded);

const Aneb__VariantFunction *model_ports(const model *loaded);
port_names model_port_names(const model *loaded);

/* The port's index, or -1 with an error that lists the ports. */
ptrdiff_t model_find_port(const model *loaded, const char *name, size_t guess, error_info *error);

request_handler handle_prepare;
