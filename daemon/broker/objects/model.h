/* A session's handle on one function of a placement. */
#pragma once

#include "daemon/broker/clients/call.h"
#include "daemon/broker/workers/placement.h"
#include "import.pb-c.h"
#include "proto/port_names.h"

/* What a flexible load leaves for Reshape. All the models that come of that load share it. */
typedef struct model_family {
    unsigned references;
    void (*free)(struct model_family *family);
} model_family;

typedef struct model {
    unsigned references;
    session *owner;
    placement *placement;
    size_t function;
    bool is_pinned;
    struct runner *runner; /* Made by the first Run. */
    model_family *family;  /* NULL unless the load was flexible. */
} model;

extern const handle_kind model_handle;

/* Makes a model and answers a Load with it. It takes over the unit of QUOTA_MODELS that the caller
 * has taken. `facts` has the fields that only the load knows. `family` may be NULL. */
void model_create_and_reply(call *asked, placement *subject, size_t function, model_family *family,
                            Aneb__Model *facts);

/* Safe on NULL. */
void model_family_release(model_family *family);

/* Fails for a flexible model that has no shapes yet. */
bool model_check_shaped(const model *loaded, error_info *error);

model *model_retain(model *loaded);
void model_release(model *loaded);

const Aneb__VariantFunction *model_ports(const model *loaded);
port_names model_port_names(const model *loaded);

/* The port's index, or -1 with an error that lists the ports. */
ptrdiff_t model_find_port(const model *loaded, const char *name, size_t guess, error_info *error);

request_handler handle_prepare;
