/* slicing.c and joining.c. Bounds that are inputs are also run as constants, by snippet_expect().
 */
#include <stdio.h>

#include "tests/unit/cpu/snippet.h"

#define SIX "fp32[2,3] x = 1 2 3 4 5 6"

static const snippet cases[] = {
    {SIX "; int32[2] b = 0 -2; int32[2] e = 9 3",
     "fp32[2,2] y = slice_by_index(x = x, begin = b, end = e);", "y = 2 3 5 6"},
    {SIX "; int32[2] b = -1 0",
     "fp32[?] y = slice_by_index(x = x, begin = b, end = b, stride = int32[2]([1, -2]), "
     "begin_mask = bool[2]([false, true]), end_mask = bool[2]([false, true]), "
     "squeeze_mask = bool[2]([true, false]));",
     "y = 6 4"},
    {SIX "; int32[2] b = 1 -3",
     "fp32[?,?] y = slice_by_size(x = x, begin = b, size = int32[2]([1, 2]));", "y = 4 5"},
    {SIX "; int32[2] b = 0 1",
     "fp32[2,2] y = slice_by_size(x = x, begin = b, size = int32[2]([-1, -1]));", "y = 2 3 5 6"},
    {SIX "; int32[2] b = 0 2; int32[2] e = 2 3; fp32[2,1] u = 8 9",
     "fp32[2,3] y = slice_update(x = x, update = u, begin = b, end = e);"
     "fp32[2,3] z = identity(x = x);",
     "y = 1 2 8 4 5 9; z = 1 2 3 4 5 6"},
    {SIX "; int32[2] b = 1 2; int32[2] e = 0 -9; fp32[2] u = 8 9",
     "fp32[2,3] y = slice_update(x = x, update = u, begin = b, end = e, "
     "stride = int32[2]([1, -2]), squeeze_mask = bool[2]([true, false]));",
     "y = 1 2 3 9 5 8"},
    {SIX,
     "fp32[2,1] a, fp32[2,0] b, fp32[2,2] c = split(x = x, split_sizes = int32[3]([1, 0, 2]), axis "
     "= int32(1));"
     "fp32[1,3] d, fp32[1,3] e = split(x = x, num_splits = int32(2), axis = int32(-2));",
     "a = 1 4; b =; c = 2 3 5 6; d = 1 2 3; e = 4 5 6"},

    {SIX "; fp32[2,1] a = 7 8; fp32[2,0] none =",
     "fp32[2,5] y = concat(values = (a, none, x, a), axis = int32(-1));",
     "y = 7 1 2 3 7 8 4 5 6 8"},
    {"int32[2,2] a = 1 2 3 4; int32[2,2] b = 5 6 7 8",
     "int32[4,2] y = concat(values = (a, b), axis = int32(0), interleave = bool(true));"
     "int32[2,2,2] z = stack(values = (a, b), axis = int32(-1));",
     "y = 1 2 5 6 3 4 7 8; z = 1 5 2 6 3 7 4 8"},
    {"int32 a = 1; int32 b = 2",
     "int32[10] y = concat(values = (a, b, a, a, a, a, a, a, a, b), axis = int32(0));",
     "y = 1 2 1 1 1 1 1 1 1 2"},
    {SIX,
     "fp32[3,4] y = pad(x = x, pad = int32[4]([1, 0, 0, 1]), constant_val = fp32(9));"
     "fp32[2,6] z = pad(x = x, pad = int32[2]([2, 1]), mode = string(\"reflect\"));",
     "y = 9 9 9 9 1 2 3 9 4 5 6 9; z = 3 2 1 2 3 2 6 5 4 5 6 5"},
    {SIX, "fp32[3,5] y = pad(x = x, pad = int32[4]([0, 1, 2, 0]), mode = string(\"replicate\"));",
     "y = 1 1 1 2 3 4 4 4 5 6 4 4 4 5 6"},
    {"fp32[0] x =", "fp32[2] y = pad(x = x, pad = int32[2]([1, 1]));", "y = 0 0"},
};

static const bad_snippet bad_cases[] = {
    {SIX, "fp32[?,?] y = slice_by_size(x = x, begin = int32[2]([1, 1]), size = int32[2]([1, 3]));",
     CODE_INVALID_MODEL, "does not fit axis 1"},
    {SIX "; int32[2] b", "fp32[?,?] y = slice_by_index(x = x, begin = b, end = b);", CODE_REFUSED,
     "depends on the values"},
    {SIX "; int32[2] b", "fp32[2,4] y = slice_by_index(x = x, begin = b, end = b);",
     CODE_INVALID_MODEL, "does not fit axis 1"},
    {SIX "; int32[2] b",
     "fp32[2,3] y = slice_by_index(x = x, begin = b, end = b, stride = int32[2]([1, 2]));",
     CODE_INVALID_MODEL, "does not fit axis 1"},
    {SIX "; fp32[1,1] u",
     "fp32[2,3] y = slice_update(x = x, update = u, begin = int32[2]([0, 0]), end = int32[2]([1, "
     "2]));",
     CODE_INVALID_MODEL, "needs shape [1, 2]"},
    {SIX, "fp32[?,?] y, fp32[?,?] z = split(x = x, num_splits = int32(2), axis = int32(1));",
     CODE_INVALID_MODEL, "an axis of 3"},
    {SIX "; fp32[3,3] a", "fp32[?,?] y = concat(values = (x, a), axis = int32(1));",
     CODE_INVALID_MODEL, "do not join"},
    {SIX "; int32[2,3] a", "fp32[?,?,?] y = stack(values = (x, a), axis = int32(0));",
     CODE_INVALID_MODEL, "fp32 and int32"},
    {SIX, "fp32[?,?] y = pad(x = x, pad = int32[2]([3, 0]), mode = string(\"reflect\"));",
     CODE_REFUSED, "too few"},
    {SIX, "fp32[?,?] y = pad(x = x, pad = int32[2]([-1, 0]));", CODE_INVALID_MODEL, "negative"},
};

/* Python's [0, 1, 2, 3, 4][begin:end:stride]. */
static const struct {
    int begin;
    int end;
    int stride;
    int count;
    const char *values;
} strides[] = {
    {1, 4, 2, 2, "y = 1 3"},
    {-9, 9, 3, 2, "y = 0 3"},
    {3, 1, 1, 0, "y ="},
    {4, 0, -3, 2, "y = 4 1"},
    {9, -9, -1, 5, "y = 4 3 2 1 0"},
    {-2, -1, -1, 0, "y ="},
    {-9, 2, -1, 0, "y ="},
    {INT32_MAX, INT32_MIN, INT32_MIN, 1, "y = 4"},
    {INT32_MIN, INT32_MAX, INT32_MAX, 1, "y = 0"},
};

START_TEST(slices_as_python_does) {
    char inputs[128];
    char body[128];
    snprintf(inputs, sizeof inputs, "fp32[5] x = 0 1 2 3 4; int32[1] b = %d; int32[1] e = %d",
             strides[_i].begin, strides[_i].end);
    snprintf(body, sizeof body,
             "fp32[%d] y = slice_by_index(x = x, begin = b, end = e, stride = int32[1]([%d]));",
             strides[_i].count, strides[_i].stride);
    snippet_expect(&(snippet){inputs, body, strides[_i].values});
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

void add_slicing_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, slices_as_python_does, strides);
}
