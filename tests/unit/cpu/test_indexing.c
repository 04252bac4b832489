#include <stdio.h>

#include "tests/unit/cpu/snippet.h"

#define SIX "fp32[2,3] x = 1 2 3 4 5 6"
#define SCATTER(type, name, mode)                                                                  \
    type "[2] " name " = scatter(data = x, indices = i, updates = u, mode = string(\"" mode "\"))" \
         ";"
#define ALL_MODES(type)                                                                            \
    SCATTER(type, "a", "update")                                                                   \
    SCATTER(type, "b", "add")                                                                      \
    SCATTER(type, "c", "sub")                                                                      \
    SCATTER(type, "d", "mul")                                                                      \
    SCATTER(type, "e", "div") SCATTER(type, "f", "max") SCATTER(type, "g", "min")

static const snippet cases[] = {
    {SIX "; int32[1] i = -1", "fp32[1,3] y = gather(x = x, indices = i);", "y = 0 0 0",
     .opset = 17},
    {SIX "; int32[3] i = 1 0 -1",
     "fp32[3,3] y = gather(x = x, indices = i); fp32[2,3] z = gather(x = x, indices = i, axis = "
     "int32(1));",
     "y = 4 5 6 1 2 3 4 5 6; z = 2 1 3 5 4 6"},
    {SIX "; int16 i = 2",
     "fp32[2] y = gather(x = x, indices = i, axis = int32(-1), validate_indices = bool(true));",
     "y = 3 6"},
    {SIX "; int32[4] i = 2 -3 2147483647 -2147483648", "fp32[4,3] y = gather(x = x, indices = i);",
     "y = 0 0 0 0 0 0 0 0 0 0 0 0"},
    {"fp32[0,2] x =; int32[1] i = 0", "fp32[1,2] y = gather(x = x, indices = i);", "y = 0 0"},
    {"fp32[2,2,2] x = 1 2 3 4 5 6 7 8; int32[2,1] i = 1 0",
     "fp32[2,2,1] y = gather(x = x, indices = i, axis = int32(2), batch_dims = int32(1));"
     "fp32[2,2] z = gather_nd(x = x, indices = i, batch_dims = int32(1));",
     "y = 2 4 5 7; z = 3 4 5 6"},
    {SIX "; int32[1,3] i = 1 0 5; int32[2,2] j = 2 0 -1 1",
     "fp32[1,3] y = gather_along_axis(x = x, indices = i);"
     "fp32[2,2] z = gather_along_axis(x = x, indices = j, axis = int32(1));",
     "y = 4 2 0; z = 3 1 6 5"},
    /* An index past one axis must not spill into the next row. */
    {SIX "; int32[3,2] i = 1 0 0 -1 0 3", "fp32[3] y = gather_nd(x = x, indices = i);",
     "y = 4 3 0"},

    {"fp32[2] x = 1 8; int32[3] i = 1 1 2; fp32[3] u = 16 2 5", ALL_MODES("fp32"),
     "a = 1 2; b = 1 26; c = 1 -10; d = 1 256; e = 1 0.25; f = 1 16; g = 1 2"},
    {"int32[2] x = 1 8; int32[2] i = -1 -3; int32[2] u = 2 5", ALL_MODES("int32"),
     "a = 1 2; b = 1 10; c = 1 6; d = 1 16; e = 1 4; f = 1 8; g = 1 2"},
    {SIX "; int32[2] i = 2 0; fp32[2,2] u = 10 20 30 40",
     "fp32[2,3] y = scatter(data = x, indices = i, updates = u, axis = int32(1));",
     "y = 21 2 13 44 5 36"},
    {SIX "; int32[1,3] i = 1 0 9; fp32[1,3] u = 10 20 30",
     "fp32[2,3] y = scatter_along_axis(data = x, indices = i, updates = u);", "y = 1 22 3 14 5 6"},
    {SIX "; int32[2,1] i = 2 0; fp32[2,1] u = 10 20",
     "fp32[2,3] y = scatter_along_axis(data = x, indices = i, updates = u, axis = int32(1));",
     "y = 1 2 13 24 5 6"},
    {SIX "; int32[2,2] i = 1 2 0 1; fp32[2] u = 10 20; int32[1,1] j = 1; fp32[1,3] v = 7 8 9",
     "fp32[2,3] y = scatter_nd(data = x, indices = i, updates = u);"
     "fp32[2,3] z = scatter_nd(data = x, indices = j, updates = v, mode = string(\"update\"));",
     "y = 1 22 3 4 5 16; z = 1 2 3 7 8 9"},
    {SIX "; int32[2] n = 2 3",
     "fp32[2,3] y = reverse_sequence(x = x, lengths = n, seq_axis = int32(1));", "y = 2 1 3 6 5 4"},
};

static const bad_snippet bad_cases[] = {
    {SIX "; fp32[1] i", "fp32[1,3] y = gather(x = x, indices = i);", CODE_INVALID_MODEL,
     "must hold integers"},
    {SIX "; int32[3,1] i",
     "fp32[?,?] y = gather(x = x, indices = i, axis = int32(1), batch_dims = int32(1));",
     CODE_INVALID_MODEL, "batch axes"},
    {SIX "; int32[1,2] i", "fp32[1,2] y = gather_along_axis(x = x, indices = i);",
     CODE_INVALID_MODEL, "needs shape [1, 3]"},
    {SIX "; int32[3] i", "fp32 y = gather_nd(x = x, indices = i);", CODE_INVALID_MODEL,
     "reaches 3 axes"},
    {SIX "; int32[2] i; fp32[1,3] u", "fp32[2,3] y = scatter(data = x, indices = i, updates = u);",
     CODE_INVALID_MODEL, "needs shape [2, 3]"},
};

static const int axes[] = {0, 1, 2};

START_TEST(gathers_when_shared_among_threads) {
    enum {
        SIDE = 50,
        DEPTH = 101,
        PICKED = 7
    };
    static const size_t picks[PICKED] = {49, 0, 3, 3, 27, 1, 20};
    static double expected[PICKED * SIDE * DEPTH];
    char inputs[96];
    char body[96];
    size_t dims[] = {SIDE, SIDE, SIDE};
    dims[(axes[_i] + 1) % 3] = DEPTH;
    snprintf(inputs, sizeof inputs, "fp32[%zu,%zu,%zu] x; int32[7] i = 49 0 3 3 27 1 20", dims[0],
             dims[1], dims[2]);
    snprintf(body, sizeof body, "fp32[?,?,?] y = gather(x = x, indices = i, axis = int32(%d));",
             axes[_i]);
    snippet_result result = snippet_run(&(snippet){inputs, body, "y"});
    size_t inner = axes[_i] == 0 ? dims[1] * dims[2] : axes[_i] == 1 ? dims[2] : 1;
    size_t count = (size_t)PICKED * SIDE * DEPTH;
    for (size_t i = 0; i < count; i++)
        expected[i] = result.inputs[0]
                          .values[(i / inner / PICKED * SIDE + picks[i / inner % PICKED]) * inner +
                                  i % inner];
    snippet_compare(&result.outputs[0], expected, count, 0, body);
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

void add_indexing_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, gathers_when_shared_among_threads, axes);
}
