/* A session's handle on one function of a program. */
#pragma once

#include "client/lib/session/client.h"
#include "proto/port_names.h"

struct aneb_model {
    aneb_client *client;
    uint32_t handle;
    aneb_model_info *info;
    bool is_unshaped;
    struct runner *runner; /* What aneb_run() keeps from call to call, once it has been called. */
    void (*free_runner)(struct runner *runner);
};

aneb_model *model_create(aneb_client *client, const Aneb__Model *wire, error_info *error);

port_names model_port_names(const aneb_model *model);
