#include "tests/soak/task.h"

#include "tests/soak/client.h"

enum {
    /* Most loads are of programs that other clients use too. The rest keep the cache evicting. */
    COMMON_AMOUNTS = 4,
    LOADS_A_NEW_PROGRAM = 16,
    LARGEST_START = 1000,
};

static void fill(float values[RECIPE_ELEMENTS]) {
    for (size_t i = 0; i < RECIPE_ELEMENTS; i++)
        values[i] = (float)roll(LARGEST_START);
}

static void compare(effect change, const float *before, const float *after, unsigned evals) {
    int wrong = effect_mismatch(change, before, after);
    require(wrong < 0, "wrong answer in element %d after %u evals", wrong, evals);
    self.books->checked_evals += evals;
}

static bool eval_succeeded(aneb_status status, aneb_device device, const char *call) {
    self.books->evals[status % LEDGER_STATUSES]++;
    return survived(status, device, call);
}

static void run_on_plain_memory(aneb_model *model, effect change) {
    float x[RECIPE_ELEMENTS];
    float y[RECIPE_ELEMENTS];
    fill(x);
    aneb_status status = aneb_run(model, &(aneb_input){"x", ANEB_FLOAT32, x, sizeof x}, 1,
                                  &(aneb_output){"y", ANEB_FLOAT32, y, sizeof y}, 1);
    if (eval_succeeded(status, aneb_model_get_info(model)->device, "aneb_run"))
        compare(change, x, y, 1);
}

/* The first step's model chooses the device. */
static bool load_step(task *work, size_t step) {
    effect change = {roll(RECIPE_CHANNELS), 1 + roll(COMMON_AMOUNTS)};
    recipe written;
    unsigned edition = one_in(LOADS_A_NEW_PROGRAM) ? roll(UINT32_MAX) : 0;
    require(recipe_write(&written, change, edition) == ANEB_OK, "cannot write a program");
    aneb_load_options options = {.size = sizeof options, .device = work->device};
    aneb_status status =
        aneb_load_source(self.client, written.source, &options, &work->models[step]);
    recipe_free(&written);
    self.books->loads[status % LEDGER_STATUSES]++;
    if (!survived(status, work->device, "aneb_load_source"))
        return false;
    work->device = aneb_model_get_info(work->models[step])->device;
    self.books->split_loads += aneb_model_get_info(work->models[step])->part_count > 1;
    work->change.turn += change.turn;
    work->change.amount += change.amount;
    if (one_in(4))
        run_on_plain_memory(work->models[step], change);
    return !self.is_disconnected;
}

static bool create_surface(task *work, size_t step) {
    aneb_surface_kind kind = one_in(2) ? ANEB_SURFACE_SHM : ANEB_SURFACE_DEFAULT;
    return went_well(aneb_surface_for_port(work->models[step], "x", ANEB_LAYOUT_PACKED, kind,
                                           &work->surfaces[step]),
                     "aneb_surface_for_port");
}

static void create_plan(task *work, size_t step_count) {
    aneb_binding bindings[TASK_MOST_STEPS][2];
    aneb_step steps[TASK_MOST_STEPS];
    /* With every step in place, it also shows if an eval that was cut short is run again. */
    size_t surface_count = one_in(2) ? 1 : step_count;
    for (size_t i = 0; i < step_count; i++) {
        bindings[i][0] = (aneb_binding){"x", work->surfaces[i % surface_count]};
        bindings[i][1] = (aneb_binding){"y", work->surfaces[(i + 1) % surface_count]};
        steps[i] = (aneb_step){work->models[i], bindings[i], 2};
    }
    went_well(aneb_plan_create(self.client, steps, step_count, &work->plan), "aneb_plan_create");
}

/* All but the surface that is read. */
static void free_parts(task *work) {
    for (size_t i = 0; i < TASK_MOST_STEPS; i++) {
        aneb_model_free(work->models[i]);
        work->models[i] = NULL;
    }
    for (size_t i = 1; i < TASK_MOST_STEPS; i++) {
        aneb_surface_free(work->surfaces[i]);
        work->surfaces[i] = NULL;
    }
}

void task_create(task *work) {
    static const aneb_device devices[] = {ANEB_DEVICE_AUTO, ANEB_DEVICE_ANE, ANEB_DEVICE_CPU,
                                          ANEB_DEVICE_CPU};
    *work = (task){.device = devices[roll(sizeof devices / sizeof *devices)]};
    size_t step_count = 1 + roll(TASK_MOST_STEPS);
    for (size_t step = 0; step < step_count; step++) {
        if (!load_step(work, step) || !create_surface(work, step))
            return;
    }
    create_plan(work, step_count);
    if (one_in(2))
        free_parts(work); /* The plan keeps them. */
}

void task_free(task *work) {
    aneb_plan_free(work->plan);
    free_parts(work);
    aneb_surface_free(work->surfaces[0]);
    *work = (task){0};
}

void task_reset(task *work) {
    fill(work->start);
    aneb_float16_from_float32(aneb_surface_lock(work->surfaces[0], ANEB_ACCESS_READ_WRITE),
                              work->start, RECIPE_ELEMENTS);
    aneb_surface_unlock(work->surfaces[0], ANEB_ACCESS_READ_WRITE);
}

void task_check(const task *work, unsigned evals) {
    float now[RECIPE_ELEMENTS];
    aneb_float32_from_float16(now, aneb_surface_lock(work->surfaces[0], ANEB_ACCESS_READ),
                              RECIPE_ELEMENTS);
    aneb_surface_unlock(work->surfaces[0], ANEB_ACCESS_READ);
    compare((effect){work->change.turn * evals, work->change.amount * evals}, work->start, now,
            evals);
}

bool task_eval(task *work) {
    task_reset(work);
    bool succeeded = eval_succeeded(aneb_eval(work->plan, NULL), work->device, "aneb_eval");
    if (succeeded)
        task_check(work, 1);
    return succeeded;
}
