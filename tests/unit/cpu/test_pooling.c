#include "tests/unit/cpu/snippet.h"

#define ROW "fp32[1,1,5] x = 1 -2 3 -4 5"
#define SQUARE "fp32[1,1,3,3] x = 1 2 3 4 5 6 7 8 9"
#define PADDED                                                                                     \
    "kernel_sizes = int32[2]([2, 2]), strides = int32[2]([2, 2]), pad_type = string(\"custom\"), " \
    "pad = int32[4]([1, 0, 1, 0])"
#define PAIRS "kernel_sizes = int32[1]([2]), strides = int32[1]([2])"

static const snippet cases[] = {
    {ROW, "fp32[1,1,2] y = max_pool(x = x, " PAIRS ", pad_type = string(\"valid\"));", "y = 1 3"},
    {ROW, "fp32[1,1,3] y = max_pool(x = x, " PAIRS ", pad_type = string(\"same\"));", "y = 1 3 5"},
    {ROW, "fp32[1,1,3] y = avg_pool(x = x, " PAIRS ", pad_type = string(\"same_lower\"));",
     "y = 0.5 0.5 0.5"},
    /* In Core ML, unlike PyTorch, what ceil_mode adds counts as padding. */
    {ROW, "fp32[1,1,3] y = avg_pool(x = x, " PAIRS ", ceil_mode = bool(true));",
     "y = -0.5 -0.5 2.5"},
    {ROW,
     "fp32[1,1,3] y = avg_pool(x = x, " PAIRS ", ceil_mode = bool(true),"
     "exclude_padding_from_average = bool(true));",
     "y = -0.5 -0.5 5"},
    /* A fourth window would start in the padding. */
    {ROW,
     "fp32[1,1,3] y = max_pool(x = x, " PAIRS ", ceil_mode = bool(true),"
     "pad_type = string(\"custom\"), pad = int32[2]([1, 1]));",
     "y = 1 3 5"},
    {"fp32[1,2,2] x = -3 -4 nan 1", "fp32[1,2,1] y = max_pool(x = x, " PAIRS ");", "y = -3 nan"},
    {"fp32[1,2,2] x = -3 4 5 12", "fp32[1,2,1] y = l2_pool(x = x, " PAIRS ");", "y = 5 13"},
    {SQUARE, "fp32[1,1,2,2] y = max_pool(x = x, " PADDED ");", "y = 1 3 7 9"},
    {SQUARE, "fp32[1,1,2,2] y = avg_pool(x = x, " PADDED ");", "y = 0.25 1.25 2.75 7"},
    {SQUARE,
     "fp32[1,1,2,2] y = avg_pool(x = x, " PADDED ", exclude_padding_from_average = bool(true));",
     "y = 1 2.5 5.5 7"},
    {"fp32[1,1,3,1,2] x = 1 2 3 4 5 6",
     "fp32[1,1,2,1,1] y = avg_pool(x = x, kernel_sizes = int32[3]([2, 1, 2]));", "y = 2.5 4.5"},
};

static const bad_snippet bad_cases[] = {
    {ROW, "fp32[1,1,?] y = max_pool(x = x, kernel_sizes = int32[1]([6]));", CODE_INVALID_MODEL,
     "does not fit"},
    {ROW, "fp32[1,1,?] y = max_pool(x = x, kernel_sizes = int32[1]([1]), strides = int32[1]([0]));",
     CODE_INVALID_MODEL, "at least 1"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_pooling_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
}
