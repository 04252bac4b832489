/* Plans in the worker. The broker has checked them; here they are tied to the engine and run. */
#pragma once

#include "daemon/worker/programs/program.h"
#include "daemon/worker/programs/surface.h"

typedef struct {
    program *program;
    size_t function;
    size_t port_count;
    surface **surfaces;

    /* Made by the step's first run after each load of its program. */
    list_link bound_link;
    engine_binding *binding;
    struct transfer *transfers;
    size_t transfer_count;
} step;

typedef struct {
    unsigned references;
    bool is_removed;
    size_t step_count;
    step steps[];
} plan;

/* These need the worker's lock. */
void plan_add(const Aneb__AddPlan *command);
void plan_remove(uint64_t key);
void plan_release(plan *steps);
void step_unbind(step *work);

/* As the engine's advance(). It runs without the lock, while the step's program is held loaded. */
bool step_advance(step *work, engine_run *run, error_info *error);

/* For a step that will not be advanced to its end. */
void step_abandon(step *work);
