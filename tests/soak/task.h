/* A plan of one to three steps whose last writes the surface that its first reads. So what the
 * surface holds tells exactly how many evals have run. */
#pragma once

#include "tests/soak/recipe.h"

enum {
    TASK_MOST_STEPS = 3
};

typedef struct {
    aneb_plan *plan; /* NULL if there is none. */
    aneb_device device;
    aneb_model *models[TASK_MOST_STEPS];
    aneb_surface *surfaces[TASK_MOST_STEPS];
    effect change; /* Of one eval. */
    float start[RECIPE_ELEMENTS];
} task;

/* Leaves it without a plan if a fault gets in the way. */
void task_create(task *work);
void task_free(task *work);

/* Gives the surface new numbers. */
void task_reset(task *work);

/* Requires that exactly this many evals have run since then. */
void task_check(const task *work, unsigned evals);

/* One blocking eval. Returns whether it succeeded. */
bool task_eval(task *work);
