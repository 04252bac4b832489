/* reduction.c and sorting.c. */
#include <stdio.h>

#include "tests/unit/cpu/snippet.h"

#define SIX "fp32[2,3] x = 1 -2 3 4 5 -6"
#define ROWS(type, name, op) type "[2] " name " = " op "(x = x, axes = int32[1]([-1]));"

static const snippet cases[] = {
    {SIX,
     ROWS("fp32", "a", "reduce_sum") ROWS("fp32", "b", "reduce_prod")
         ROWS("fp32", "c", "reduce_max") ROWS("fp32", "d", "reduce_min")
             ROWS("fp32", "e", "reduce_l1_norm") ROWS("fp32", "f", "reduce_sum_square"),
     "a = 2 3; b = -6 -120; c = 3 5; d = -2 -6; e = 6 15; f = 14 77"},
    {SIX,
     ROWS("fp32", "a", "reduce_mean") ROWS("fp32", "b", "reduce_l2_norm")
         ROWS("fp32", "c", "reduce_log_sum"),
     "a = 0.6666667 1; b = 3.7416574 8.7749644; c = 0.6931472 1.0986123"},
    {"int32[2,2] x = 16777217 -2 3 4",
     ROWS("int32", "a", "reduce_sum") ROWS("int32", "b", "reduce_prod")
         ROWS("int32", "c", "reduce_max") ROWS("int32", "d", "reduce_min")
             ROWS("int32", "e", "reduce_l1_norm"),
     "a = 16777215 7; b = -33554434 12; c = 16777217 4; d = -2 3; e = 16777219 7", 1e-12},
    {"int32[2,2] x = 3 4 -5 -12",
     ROWS("int32", "a", "reduce_mean") ROWS("int32", "b", "reduce_l2_norm"), "a = 3 -8; b = 5 13"},
    {"fp32[3,2] x = 1000 1000 -inf -inf inf 0",
     "fp32[3] y = reduce_log_sum_exp(x = x, axes = int32[1]([1]));", "y = 1000.693147 -inf inf",
     1e-7},
    {"fp32[2,2,2] x = 1 2 3 4 5 6 7 8",
     "fp32 y = reduce_sum(x = x);"
     "fp32[1,2,1] z = reduce_mean(x = x, axes = int32[2]([2, 0]), keep_dims = bool(true));",
     "y = 36; z = 3.5 5.5"},
    /* In float16, 2048 + 1 is 2048. */
    {"fp16[3] x = 2048 1 1", "fp16 y = reduce_sum(x = x);", "y = 2050"},
    {"fp32[2,0] x =", ROWS("fp32", "a", "reduce_sum") ROWS("fp32", "b", "reduce_max"),
     "a = 0 0; b = -inf -inf"},
    {"fp32[2,3] x = 1 nan 3 1 2 nan", ROWS("fp32", "y", "reduce_max"), "y = nan nan"},

    {SIX,
     "fp32[2,3] y = cumsum(x = x);"
     "fp32[2,3] z = cumsum(x = x, axis = int32(1), exclusive = bool(true), reverse = bool(true));",
     "y = 1 -2 3 5 3 -3; z = 1 3 0 -1 -6 0"},
    {"int32[3] x = 1 2 3", "int32[3] y = cumsum(x = x);", "y = 1 3 6"},
    {"fp32[2,1,1,2] x = 3 4 0 0", "fp32[2,1,1,2] y = l2_norm(x = x);", "y = 0.6 0.8 0 0"},
    /* x / (1 + the sum of the squares of it and its neighbours), for size 2 the one before. */
    {"fp32[2,3,1] x = 1 2 3 1 0 1",
     "fp32[2,3,1] y = local_response_norm(x = x, size = int32(3), alpha = fp32(3), beta = fp32(1));"
     "fp32[2,3,1] z = local_response_norm(x = x, size = int32(2), alpha = fp32(2), beta = "
     "fp32(1));",
     "y = 0.1666667 0.1333333 0.2142857 0.5 0 0.5; z = 0.5 0.3333333 0.2142857 0.5 0 0.5"},

    {"fp32[2,3] x = 1 5 5 -0 0 -3",
     "int32[2] y = reduce_argmax(x = x);"
     "uint16[1,3] z = reduce_argmin(x = x, axis = int32(0), keep_dims = bool(true), "
     "output_dtype = string(\"uint16\"));",
     "y = 1 0; z = 1 1 1"},
    {"fp32[6] x = 2 -inf nan -1 2 -3",
     "int32[6] y = argsort(x = x); int32[6] z = argsort(x = x, ascending = bool(true));",
     "y = 2 0 4 3 5 1; z = 1 5 3 0 4 2"},
    {"int32[3,2] x = -1 9 7 -8 3 2",
     "int32[2,2] y, int32[2,2] i = topk(x = x, k = int32(2), axis = int32(0));"
     "int32[3,1] z = topk(x = x, ascending = bool(true), return_indices = bool(false));",
     "y = 7 9 3 2; i = 1 0 2 2; z = -1 -8 2"},
};

static const bad_snippet bad_cases[] = {
    {SIX, "fp32[2] y = reduce_sum(x = x, axes = int32[1]([2]));", CODE_INVALID_MODEL,
     "the rank is 2"},
    {SIX, "fp32[?,?] y, int32[?,?] i = topk(x = x, k = int32(4));", CODE_INVALID_MODEL,
     "4 elements from an axis of 3"},
    {"fp32[0] x", "int32 y = reduce_argmax(x = x);", CODE_INVALID_MODEL, "an axis of 0"},
};

/* The middle axis is summed. */
static const size_t sum_shapes[][3] = {{40, 771, 1}, {3, 300, 3}, {2, 5, 129}, {3, 90, 600}};

START_TEST(sums_across_band_edges) {
    static double expected[3 * 600];
    const size_t *dims = sum_shapes[_i];
    char inputs[64];
    snprintf(inputs, sizeof inputs, "fp32[%zu,%zu,%zu] x", dims[0], dims[1], dims[2]);
    snippet_result result = snippet_run(
        &(snippet){inputs, "fp32[?,?] y = reduce_sum(x = x, axes = int32[1]([1]));", "y"});
    for (size_t i = 0; i < dims[0] * dims[2]; i++) {
        expected[i] = 0;
        for (size_t j = 0; j < dims[1]; j++)
            expected[i] +=
                result.inputs[0].values[(i / dims[2] * dims[1] + j) * dims[2] + i % dims[2]];
    }
    snippet_compare(&result.outputs[0], expected, dims[0] * dims[2], 1e-5, inputs);
    snippet_result_free(&result);
}
END_TEST

static const size_t ks[] = {1, 2, 37, 200};

/* An element's place in the order is the number of those above it. */
START_TEST(sorts_long_lines) {
    enum {
        LENGTH = 200
    };
    char body[96];
    snprintf(body, sizeof body, "fp32[?] y, int32[?] i = topk(x = x, k = int32(%zu));", ks[_i]);
    snippet_result result = snippet_run(&(snippet){"fp32[200] x", body, "i"});
    const double *x = result.inputs[0].values;
    double expected[LENGTH] = {0};
    for (size_t i = 0; i < LENGTH; i++) {
        size_t above = 0;
        for (size_t j = 0; j < LENGTH; j++)
            above += x[j] > x[i];
        expected[above] = (double)i;
    }
    snippet_compare(&result.outputs[0], expected, ks[_i], 0, body);
    snippet_result_free(&result);
}
END_TEST

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_reduction_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, sums_across_band_edges, sum_shapes);
    ADD_LOOP(tests, sorts_long_lines, ks);
}
