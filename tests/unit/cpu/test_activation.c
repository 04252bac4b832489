#include "tests/unit/cpu/snippet.h"

#define FOUR "fp32[4] x = -2 0 1 8"
#define WITH(op, alpha, beta)                                                                      \
    "fp32[4] y = " op "(x = x, alpha = fp32(" alpha "), beta = fp32(" beta "));"

static const snippet cases[] = {
    {FOUR, WITH("clamped_relu", "0.5", "3"), "y = -1 0 1 3"},
    {FOUR, WITH("linear_activation", "2", "-1"), "y = -5 -1 1 15"},
    {FOUR, WITH("scaled_tanh", "2", "0.5"), "y = -1.5231883 0 0.9242343 1.9986586"},
    {FOUR, WITH("sigmoid_hard", "0.3", "0.5"), "y = 0 0.5 0.8 1"},
    {FOUR, "fp32[4] y = elu(x = x, alpha = fp32(2));", "y = -1.7293294 0 1 8"},
    {FOUR, "fp32[4] y = relu6(x = x);", "y = 0 0 1 6"},
    {FOUR, "fp32[4] y = thresholded_relu(x = x, alpha = fp32(1));", "y = 0 0 1 8"},
    {"fp32[4] x = -200 0 1 200", "fp32[4] y = softplus(x = x);", "y = 0 0.6931472 1.3132617 200"},
    {"fp32[4] x = -3 0 1 inf", "fp32[4] y = softsign(x = x);", "y = -0.75 0 0.5 1"},
    {"fp16[1,2,2] x = -1 2 -3 4", "fp16[1,2,2] y = prelu(x = x, alpha = fp32[2]([2, 0.5]));",
     "y = -2 2 -1.5 4"},
    {"fp32[1,2,1] x = 0 2",
     "fp32[1,2,1] y = softplus_parametric(x = x, alpha = fp32[2]([2, 3]), beta = fp32[2]([1, "
     "0.5]));",
     "y = 1.3862944 3.9397851"},
};

static const bad_snippet bad_cases[] = {
    {FOUR, "fp32[4] y = elu(x = x);", CODE_INVALID_MODEL, "`alpha` is missing"},
    {"fp32[1,3,2] x", "fp32[1,3,2] y = prelu(x = x, alpha = fp32[2]([1, 2]));", CODE_INVALID_MODEL,
     "do not fit axis 1"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_activation_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
}
