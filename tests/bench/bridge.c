/* Times one tiny eval through libane_bridge and through libaneb, in alternating rounds, and prints
 * each one's median as JSON. */
#include <aneb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/bridge/ane_bridge.h"
#include "proto/clock.h"

enum {
    ROUNDS = 41,
    EVALS = 2000
};

static const char program[] = "program(1.3) { func main<ios18>(tensor<fp16, [1, 4]> x) {"
                              "tensor<fp16, [1, 4]> y = mul(x = x, y = x); } -> (y); }";

static void require(bool succeeded) {
    if (!succeeded) {
        fprintf(stderr, "%s\n", aneb_last_error());
        exit(EXIT_FAILURE);
    }
}

static aneb_plan *make_plan(void) {
    aneb_client *client = NULL;
    aneb_source *source = NULL;
    aneb_model *model = NULL;
    aneb_plan *plan = NULL;
    aneb_binding bindings[] = {{"x", NULL}, {"y", NULL}};
    require(!aneb_connect(NULL, &client) &&
            !aneb_source_from_memory(ANEB_FORMAT_MIL, program, strlen(program), NULL, &source) &&
            !aneb_load_source(client, source, NULL, &model));
    for (size_t i = 0; i < 2; i++)
        require(!aneb_surface_for_port(model, bindings[i].port, ANEB_LAYOUT_DEVICE,
                                       ANEB_SURFACE_DEFAULT, &bindings[i].surface));
    require(!aneb_plan_create(client, &(aneb_step){model, bindings, 2}, 1, &plan));
    return plan;
}

static int compare(const void *left, const void *right) {
    double first = *(const double *)left;
    double second = *(const double *)right;
    return (first > second) - (first < second);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

static bool eval_directly(void *plan) {
    return aneb_eval(plan, NULL) == ANEB_OK;
}

static bool eval_by_bridge(void *kernel) {
    return ane_bridge_eval(kernel);
}

static double round_median(bool (*eval)(void *), void *subject) {
    static double times[EVALS];
    for (size_t i = 0; i < EVALS; i++) {
        int64_t start = clock_now();
        require(eval(subject));
        times[i] = (double)(clock_now() - start) / MICROSECOND;
    }
    return median(times, EVALS);
}

int main(void) {
    aneb_plan *plan = make_plan();
    size_t bytes = 8;
    ANEKernelHandle *kernel =
        ane_bridge_compile(program, strlen(program), NULL, 0, 1, &bytes, 1, &bytes);
    require(kernel != NULL);
    double direct[ROUNDS];
    double bridged[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        direct[i] = round_median(eval_directly, plan);
        bridged[i] = round_median(eval_by_bridge, kernel);
    }
    printf("{\"libaneb_p50_us\": %.3f, \"bridge_p50_us\": %.3f}\n", median(direct, ROUNDS),
           median(bridged, ROUNDS));
    return EXIT_SUCCESS;
}
