/* Plans: checked here once, so that the worker can run them without looking. */
#pragma once

#include "daemon/broker/clients/call.h"
#include "daemon/broker/objects/model.h"
#include "daemon/broker/objects/surface.h"

typedef struct {
    model *model;
    claim **surfaces; /* One for each port. */
    bool copies;
} plan_step;

typedef struct {
    session *owner;
    uint32_t handle;
    device *device;
    list_link link;
    uint64_t charged_bindings;
    uint64_t staging_bytes;
    size_t step_count;
    plan_step steps[];
} plan;

extern const handle_kind plan_handle;

/* A plan of one step, for the broker's own use. It retains the model and each surface. */
plan *plan_create_single(model *loaded, claim *const *surfaces, error_info *error);

void plan_free(plan *steps);

void plans_replay(device *unit);

request_handler handle_create_plan;
