/* Plans in the worker. The broker has checked them. All here needs the worker's lock. */
#pragma once

#include "daemon/worker/placements/step.h"

typedef struct {
    unsigned references;
    bool is_removed;
    size_t step_count;
    step steps[];
} plan;

void plan_add(const Aneb__AddPlan *command);
void plan_remove(uint64_t key);
void plan_release(plan *steps);
