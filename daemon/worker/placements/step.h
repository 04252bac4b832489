/* One step of a plan: its binding, and the copies around it where the engine cannot use a surface
 * as it is. */
#pragma once

#include "daemon/worker/placements/placement.h"
#include "daemon/worker/placements/surface.h"

typedef struct {
    placement *placement;
    size_t function;
    size_t port_count;
    surface **surfaces;

    /* Made by the step's first run after each load of its program. */
    list_link bound_link;
    engine_binding *binding;
    struct transfer *transfers;
    size_t transfer_count;
} step;

/* Needs the worker's lock. */
void step_unbind(step *work);

/* As the engine's advance(). It runs without the lock, while the step's program is held loaded. */
bool step_advance(step *work, engine_run *run, error_info *error);

/* For a step that will not be advanced to its end. */
void step_abandon(step *work);
