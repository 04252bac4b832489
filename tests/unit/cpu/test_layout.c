#include <stdio.h>

#include "tests/unit/cpu/snippet.h"

static const snippet cases[] = {
    {"int8[3] x = -128 0 127", "int8[3] y = identity(x = x);", "y = -128 0 127"},
    {"fp32[2,3] x = 1 2 3 4 5 6", "fp32[3,2] y = reshape(x = x, shape = int32[2]([-1, 2]));",
     "y = 1 2 3 4 5 6"},
    /* A 0 copies from the right. */
    {"fp32[2,3] x = 1 2 3 4 5 6", "fp32[1,2,3] y = reshape(x = x, shape = int32[3]([0, -1, 0]));",
     "y = 1 2 3 4 5 6"},
    {"fp32[2,0] x =", "fp32[0,5] y = reshape(x = x, shape = int32[2]([-1, 5]));", "y ="},
    {"fp16[2,3] x = 1 2 3 4 5 6", "fp16[3,2] y = transpose(x = x, perm = int32[2]([-1, 0]));",
     "y = 1 4 2 5 3 6"},
    {"int32[2,2,2] x = 0 1 2 3 4 5 6 7",
     "int32[2,2,2] t = transpose(x = x, perm = int32[3]([1, 0, 2]));"
     "int32[2,2,2] y = transpose(x = t, perm = int32[3]([0, 2, 1]));",
     "t = 0 1 4 5 2 3 6 7; y = 0 4 1 5 2 6 3 7"},
    /* The sum must not be written over what its other operand has yet to read. */
    {"fp32[2,2] x = 1 2 3 4",
     "fp32[2,2] t = transpose(x = x, perm = int32[2]([1, 0])); fp32[2,2] y = add(x = x, y = t);",
     "y = 2 5 5 8"},
};

static const bad_snippet bad_cases[] = {
    {"fp32[6] x", "fp32[4] y = reshape(x = x, shape = int32[1]([4]));", CODE_INVALID_MODEL,
     "cannot hold the 6 elements"},
    {"fp32[6] x", "fp32[?,?] y = reshape(x = x, shape = int32[2]([-1, -1]));", CODE_INVALID_MODEL,
     "size -1"},
    {"fp32[6] x; int32[2] s", "fp32[?,?] y = reshape(x = x, shape = s);", CODE_REFUSED,
     "depends on the values"},
    {"fp32[2,3] x", "fp32[2,2] y = transpose(x = x, perm = int32[2]([0, 0]));", CODE_INVALID_MODEL,
     "twice"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

static const int orders[][3] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};

START_TEST(transposes_across_tile_edges) {
    const int *order = orders[_i];
    const size_t dims[] = {5, 19, 37};
    const size_t strides[] = {dims[1] * dims[2], dims[2], 1};
    char body[128];
    snprintf(body, sizeof body, "fp32[?,?,?] y = transpose(x = x, perm = int32[3]([%d, %d, %d]));",
             order[0], order[1], order[2]);
    snippet_result result = snippet_run(&(snippet){"fp32[5,19,37] x", body, "y"});
    double expected[5 * 19 * 37];
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        size_t from = 0;
        for (size_t axis = 3, rest = i; axis-- > 0; rest /= dims[order[axis]])
            from += rest % dims[order[axis]] * strides[order[axis]];
        expected[i] = result.inputs[0].values[from];
    }
    snippet_compare(&result.outputs[0], expected, COUNT_OF(expected), 0, body);
    snippet_result_free(&result);
}
END_TEST

void add_layout_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, transposes_across_tile_edges, orders);
}
