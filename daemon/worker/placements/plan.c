#include "daemon/worker/placements/plan.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/os/memory.h"

static void read_step(const Aneb__PlanStep *command, step *out) {
    placement *subject = table_find(&worker.placements, command->placement);
    assert(subject);
    out->placement = placement_retain(subject);
    out->function = command->function;
    out->port_count = command->n_surfaces;
    out->surfaces = allocate_array(out->port_count, sizeof *out->surfaces);
    for (size_t i = 0; i < out->port_count; i++) {
        surface *memory = table_find(&worker.surfaces, command->surfaces[i]);
        assert(memory);
        out->surfaces[i] = surface_retain(memory);
    }
}

void plan_add(const Aneb__AddPlan *command) {
    plan *steps = allocate(sizeof *steps + command->n_steps * sizeof(step));
    steps->references = 1;
    steps->step_count = command->n_steps;
    for (size_t i = 0; i < command->n_steps; i++)
        read_step(command->steps[i], &steps->steps[i]);
    table_put(&worker.plans, command->key, steps);
}

void plan_remove(uint64_t key) {
    plan *steps = table_remove(&worker.plans, key);
    assert(steps);
    steps->is_removed = true;
    plan_release(steps);
}

void plan_release(plan *steps) {
    if (--steps->references > 0)
        return;
    for (step *work = steps->steps; work < steps->steps + steps->step_count; work++) {
        step_unbind(work);
        for (size_t i = 0; i < work->port_count; i++)
            surface_release(work->surfaces[i]);
        free(work->surfaces);
        placement_release(work->placement);
    }
    free(steps);
}
