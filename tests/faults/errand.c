/* fault_errand DEVICE: connects, loads the program that the cache has and one that it lacks, and
 * evaluates them on a lane and on the socket; for the ANE, a split model too. It exits with 0 if
 * all went well, with 1 and a message after an error, and with 2 after a wrong answer. With a
 * second argument it loads only the first program. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/soak/recipe.h"

#define SQUARE "tensor<fp16, [100, 100]>"

/* Three parts, since only the CPU has tan, with rows that the ANE pads. */
static const char split_text[] =
    "program(1.3) { func main<ios18>(" SQUARE " x) {" SQUARE " a = tan(x = x);" SQUARE
    " b = matmul(x = a, y = a);" SQUARE " y = tan(x = b); } -> (y); }";

enum {
    SPLIT_SIDE = 100,
    SPLIT_ELEMENTS = SPLIT_SIDE * SPLIT_SIDE,
    EXIT_WRONG_ANSWER = 2
};

typedef struct {
    aneb_client *client;
    recipe written;
    aneb_model *model;
    aneb_surface *surface;
    aneb_plan *plan;
    effect change;
    float x[RECIPE_ELEMENTS];
    float y[RECIPE_ELEMENTS];
} errand;

static bool compare(const errand *work) {
    if (effect_mismatch(work->change, work->x, work->y) >= 0)
        exit(EXIT_WRONG_ANSWER);
    return true;
}

static bool run_on_memory(errand *work) {
    aneb_input x = {"x", ANEB_FLOAT32, work->x, sizeof work->x};
    aneb_output y = {"y", ANEB_FLOAT32, work->y, sizeof work->y};
    return aneb_run(work->model, &x, 1, &y, 1) == ANEB_OK && compare(work);
}

static bool run_in_place(errand *work) {
    if (aneb_surface_for_port(work->model, "x", ANEB_LAYOUT_PACKED, ANEB_SURFACE_SHM,
                              &work->surface) != ANEB_OK)
        return false;
    uint16_t *values = aneb_surface_lock(work->surface, ANEB_ACCESS_READ_WRITE);
    aneb_float16_from_float32(values, work->x, RECIPE_ELEMENTS);
    aneb_surface_unlock(work->surface, ANEB_ACCESS_READ_WRITE);
    aneb_binding bindings[] = {{"x", work->surface}, {"y", work->surface}};
    aneb_completion result;
    if (aneb_plan_create(work->client, &(aneb_step){work->model, bindings, 2}, 1, &work->plan) ||
        aneb_submit(work->plan, 1, 0) || aneb_wait(work->client, ANEB_FOREVER, &result) ||
        result.status)
        return false;
    values = aneb_surface_lock(work->surface, ANEB_ACCESS_READ);
    aneb_float32_from_float16(work->y, values, RECIPE_ELEMENTS);
    aneb_surface_unlock(work->surface, ANEB_ACCESS_READ);
    return compare(work);
}

static bool run_errand(aneb_device device, aneb_transport transport, effect change) {
    errand work = {.change = change};
    for (int i = 0; i < RECIPE_ELEMENTS; i++)
        work.x[i] = (float)i;
    aneb_connect_options how = {
        .size = sizeof how, .transport = transport, .flags = ANEB_CONNECT_NO_START};
    aneb_load_options where = {.size = sizeof where, .device = device};
    bool succeeded = !aneb_connect(&how, &work.client) && !recipe_write(&work.written, change, 0) &&
                     !aneb_load_source(work.client, work.written.source, &where, &work.model) &&
                     run_on_memory(&work) && run_in_place(&work);
    if (!succeeded)
        fprintf(stderr, "%s\n", aneb_last_error());
    aneb_plan_free(work.plan);
    aneb_surface_free(work.surface);
    aneb_model_free(work.model);
    recipe_free(&work.written);
    aneb_disconnect(work.client);
    return succeeded;
}

static bool evaluate_split(aneb_model *model) {
    static float x[SPLIT_ELEMENTS];
    static float y[SPLIT_ELEMENTS];
    const float input = 0.0625F;
    for (int i = 0; i < SPLIT_ELEMENTS; i++)
        x[i] = input;
    if (aneb_run(model, &(aneb_input){"x", ANEB_FLOAT32, x, sizeof x}, 1,
                 &(aneb_output){"y", ANEB_FLOAT32, y, sizeof y}, 1) != ANEB_OK)
        return false;
    float expected = tanf(SPLIT_SIDE * tanf(input) * tanf(input));
    for (int i = 0; i < SPLIT_ELEMENTS; i++) {
        if (!(fabsf(y[i] - expected) < 0.01F * expected))
            exit(EXIT_WRONG_ANSWER);
    }
    return true;
}

/* A load that has fallen back on the CPU counts as an error, with its reason. */
static bool run_split(void) {
    aneb_connect_options how = {.size = sizeof how, .flags = ANEB_CONNECT_NO_START};
    aneb_client *client = NULL;
    aneb_source *source = NULL;
    aneb_model *model = NULL;
    bool has_run = !aneb_connect(&how, &client) &&
                   !aneb_source_from_memory(ANEB_FORMAT_MIL, split_text, strlen(split_text),
                                            "split", &source) &&
                   !aneb_load_source(client, source, NULL, &model) && evaluate_split(model);
    bool is_split = has_run && aneb_model_get_info(model)->part_count == 3;
    if (!is_split)
        fprintf(stderr, "%s\n",
                has_run ? aneb_model_get_info(model)->fallback_reason : aneb_last_error());
    aneb_model_free(model);
    aneb_source_free(source);
    aneb_disconnect(client);
    return is_split;
}

int main(int count, char **arguments) {
    aneb_device device =
        count > 1 && strcmp(arguments[1], "ane") == 0 ? ANEB_DEVICE_ANE : ANEB_DEVICE_CPU;
    bool succeeded = run_errand(device, ANEB_TRANSPORT_SOCKET, (effect){1, 1}) &&
                     (count > 2 || run_errand(device, ANEB_TRANSPORT_LANE, (effect){2, 2}));
    if (count == 2 && device == ANEB_DEVICE_ANE)
        succeeded = succeeded && run_split();
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
