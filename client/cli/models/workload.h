/* A model that is ready to evaluate: a surface for each port, and a plan that binds them. */
#pragma once

#include <aneb.h>

#include "proto/base/error.h"

/* Starts zero-filled. Set `model`, which it then owns, and bind it. */
typedef struct {
    aneb_model *model;
    const aneb_model_info *info;
    aneb_surface **surfaces; /* In the order of info->ports. */
    aneb_plan *plan;
} workload;

typedef enum {
    WORKLOAD_FOR_DATA,  /* Packed tensors, in memory that no other process can read. */
    WORKLOAD_FOR_SPEED, /* The device's own layout and kind of surface, so that nothing is copied.
                         */
} workload_purpose;

bool workload_bind(workload *work, aneb_client *client, workload_purpose purpose,
                   error_info *error);

/* Fills the inputs as elements_make_up() does, the same each time. States stay zero. */
void workload_make_up_inputs(workload *work);

void workload_free(workload *work);
