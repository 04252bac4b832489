#include <math.h>
#include <stdio.h>

#include "tests/unit/cpu/snippet.h"

static const snippet cases[] = {
    {"fp32[2,3] x = 1000 1000 -inf 0 0.693147 1.609438", "fp32[2,3] y = softmax(x = x);",
     "y = 0.5 0.5 0 0.125 0.25 0.625"},
    {"fp32[2,2] x = 0 7 1.098612 7", "fp32[2,2] y = softmax(x = x, axis = int32(0));",
     "y = 0.25 0.5 0.75 0.5"},
    {"fp32[2] x = nan 1", "fp32[2] y = softmax(x = x);", "y = nan nan"},
    /* By default it spans all axes. The variance is 5. */
    {"fp32[2,2] x = 1 3 5 7", "fp32[2,2] y = layer_norm(x = x, epsilon = fp32(11));",
     "y = -0.75 -0.25 0.25 0.75"},
    {"fp32[2,2] x = 1 30 5 10; fp32[2] g = 2 3; fp32[2] b = 10 20",
     "fp32[2,2] y = layer_norm(x = x, axes = int32[1]([0]), gamma = g, beta = b);",
     "y = 8 12 23 17"},
    /* A large mean must not swamp the variance. */
    {"fp32[2] x = 100001 99999", "fp32[2] y = layer_norm(x = x);", "y = 1 -1"},
    {"fp32[1,2,2] x = 1 3 20 10; fp32[2] g = 2 3",
     "fp32[1,2,2] y = instance_norm(x = x, gamma = g);", "y = -2 2 3 -3"},
    {"fp32[1,2,2] x = 1 3 20 10; fp32[2] m = 1 10; fp32[2] v = 3 24; fp32[2] g = 2 3",
     "fp32[1,2,2] y = batch_norm(x = x, mean = m, variance = v, gamma = g, beta = m,"
     "epsilon = fp32(1));",
     "y = 1 3 16 10"},
};

static const bad_snippet bad_cases[] = {
    {"fp32[2] x", "fp32[2] y = softmax(x = x, axis = int32(1));", CODE_INVALID_MODEL, "axis 1"},
    {"fp32[2] x; fp32[3] g", "fp32[2] y = layer_norm(x = x, gamma = g);", CODE_INVALID_MODEL,
     "`gamma` has 3 elements"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

/* Around the multiples of a vector, and of the groups that loops take. */
static const size_t lengths[] = {3, 8, 9, 16, 27, 32, 77};

START_TEST(handles_rows_of_any_length) {
    size_t length = lengths[_i];
    char inputs[32];
    snprintf(inputs, sizeof inputs, "fp32[%zu] x", length);
    snippet_result result = snippet_run(
        &(snippet){inputs, "fp32[?] y = softmax(x = x); fp32[?] z = layer_norm(x = x);", "y; z"});
    const double *x = result.inputs[0].values;
    double total = 0;
    double mean = 0;
    double mean_square = 0;
    for (size_t i = 0; i < length; i++) {
        total += exp(x[i]);
        mean += x[i] / (double)length;
        mean_square += x[i] * x[i] / (double)length;
    }
    double expected[2][77];
    for (size_t i = 0; i < length; i++) {
        expected[0][i] = exp(x[i]) / total;
        expected[1][i] = (x[i] - mean) / sqrt(mean_square - mean * mean + 1e-5);
    }
    snippet_compare(&result.outputs[0], expected[0], length, 1e-6, "softmax");
    snippet_compare(&result.outputs[1], expected[1], length, 1e-5, "layer_norm");
    snippet_result_free(&result);
}
END_TEST

#define MEAN_SQUARE                                                                                \
    "fp16[1,1] m = reduce_mean(x = s, axes = int32[1]([-1]), keep_dims = bool(true));"             \
    "fp16[1,1] e = add(x = m, y = fp16(1e-5));"
#define TIMES_INVERSE_ROOT "fp16[1,1] r = rsqrt(x = e); fp16[1,4] y = mul(x = x, y = r);"

static const char *const rms_norms[] = {
    "fp16[1,4] s = pow(x = x, y = fp16(2));" MEAN_SQUARE TIMES_INVERSE_ROOT,
    "fp16[1,4] s = mul(x = x, y = x);" MEAN_SQUARE TIMES_INVERSE_ROOT,
    "fp16[1,4] s = square(x = x);" MEAN_SQUARE
    "fp16[1,1] r = sqrt(x = e); fp16[1,4] y = real_div(x = x, y = r);",
};

/* The root of the mean square is 26000, since 10 * 10 + 24 * 24 is 26 * 26. */
START_TEST(rms_norm_does_not_overflow_float16) {
    snippet_result result =
        snippet_run(&(snippet){"fp16[1,4] x = 20000 -48000 0 1", rms_norms[_i], "y"});
    snippet_compare(&result.outputs[0], (const double[]){20 / 26.0, -48 / 26.0, 0, 0}, 4, 2e-3,
                    rms_norms[_i]);
    snippet_result_free(&result);
}
END_TEST

void add_normalisation_tests(TCase *tests) {
    ADD_LOOP(tests, rms_norm_does_not_overflow_float16, rms_norms);
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, handles_rows_of_any_length, lengths);
}
