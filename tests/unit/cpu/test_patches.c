/* A state that is read and changed in slices, against the same steps on a plain array. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/os/memory.h"
#include "proto/base/half.h"
#include "tests/unit/cpu/snippet.h"

enum {
    LAYERS = 4,
    ROWS = 600,
    WIDTH = 40,
    COUNT = LAYERS * ROWS * WIDTH,
    LIVE_ROWS = 590,
    UPDATE_COUNT = 2 * WIDTH
};

#define INPUTS "fp16[4,600,40] s; fp16[1,2,40] u; int32[3] at"

/* Rows 7 and 8 of layer 1, and then two rows wherever `at` says. */
#define UPDATES                                                                                    \
    "fp16[?,?,?] a = slice_update(x = s, update = u, begin = int32[3]([1, 7, 0]),"                 \
    "end = int32[3]([2, 9, 40])); int32[3] past = add(x = at, y = int32[3]([1, 2, 40]));"          \
    "fp16[?,?,?] next = slice_update(x = a, update = u, begin = at, end = past);"

/* In two slices, as PyTorch's indexing comes out. */
#define LIVE_PART                                                                                  \
    "fp16[600,40] layer = slice_by_index(x = next, begin = int32[3]([1, 0, 0]),"                   \
    "end = int32[3]([2, 600, 40]), squeeze_mask = bool[3]([true, false, false]));"                 \
    "fp16[?,?] y = slice_by_size(x = layer, begin = int32[2]([0, 0]), size = int32[2]([590, "      \
    "40]));"

typedef struct {
    cpu_program *program;
    uint16_t before[COUNT];
    uint16_t state[COUNT];
    uint16_t expected[COUNT];
    uint16_t other[COUNT];
    uint16_t update[UPDATE_COUNT];
    int32_t at[3];
} rig;

static rig *start(const char *body, const char *outputs, size_t layer, size_t row) {
    rig *test = allocate(sizeof *test);
    mil_program *source = snippet_parse(&(snippet){INPUTS, body, outputs});
    error_info error = {0};
    ck_assert_msg(cpu_program_create(source, &cpu_default_limits, &test->program, &error), "%s",
                  error.message);
    mil_program_free(source);
    for (size_t i = 0; i < COUNT; i++)
        test->before[i] = test->state[i] = test->expected[i] = half_from_double((double)(i % 2039));
    for (size_t i = 0; i < UPDATE_COUNT; i++)
        test->update[i] = half_from_double(-1.0 - (double)i);
    test->at[0] = (int32_t)layer;
    test->at[1] = (int32_t)row;
    memcpy(test->expected + (ROWS + 7) * WIDTH, test->update, sizeof test->update);
    memcpy(test->expected + (layer * ROWS + row) * WIDTH, test->update, sizeof test->update);
    return test;
}

static bool evaluate(rig *test, void *first_output, void *second_output) {
    void *buffers[] = {test->state, test->update, test->at, first_output, second_output};
    cpu_binding *binding = NULL;
    error_info error = {0};
    ck_assert_msg(cpu_bind(test->program, 0, buffers, &binding, &error), "%s", error.message);
    bool has_run = cpu_eval(binding, &error);
    cpu_unbind(binding);
    return has_run;
}

static const char *patched_input(const rig *test, size_t output) {
    return cpu_program_function(test->program, 0)->ports[3 + output].patched_input;
}

static void finish(rig *test) {
    cpu_program_free(test->program);
    free(test);
}

/* Over the first patch, across the slice's end, and outside the slice. */
static const size_t places[][2] = {{1, 8}, {1, 589}, {3, 598}};

START_TEST(a_state_is_changed_in_place_and_never_copied) {
    rig *test = start(UPDATES LIVE_PART, "y; next", places[_i][0], places[_i][1]);
    ck_assert(patched_input(test, 1) && strcmp(patched_input(test, 1), "s") == 0);
    ck_assert(evaluate(test, test->other, test->state));
    ck_assert(memcmp(test->state, test->expected, sizeof test->state) == 0);
    ck_assert(memcmp(test->other, test->expected + ROWS * WIDTH, LIVE_ROWS * WIDTH * 2) == 0);
    /* As floats, one copy would take twice this. */
    ck_assert(cpu_program_bytes(test->program) < sizeof test->state);
    finish(test);
}
END_TEST

START_TEST(a_patched_output_may_have_its_own_buffer) {
    rig *test = start(UPDATES, "next", 2, 5);
    ck_assert(evaluate(test, test->other, NULL));
    ck_assert(memcmp(test->other, test->expected, sizeof test->state) == 0);
    ck_assert(memcmp(test->state, test->before, sizeof test->state) == 0);
    finish(test);
}
END_TEST

START_TEST(a_slice_that_moves_sees_the_patches) {
    rig *test = start(UPDATES "fp16[1,3,40] y = slice_by_size(x = next, begin = at,"
                              "size = int32[3]([1, 3, 40]));",
                      "y; next", 1, 6);
    ck_assert(evaluate(test, test->other, test->state));
    ck_assert(memcmp(test->other, test->expected + (ROWS + 6) * WIDTH, 3 * WIDTH * 2) == 0);
    finish(test);
}
END_TEST

START_TEST(a_failed_eval_leaves_the_state_alone) {
    rig *test = start(UPDATES LIVE_PART, "y; next", 1, ROWS - 1);
    ck_assert(!evaluate(test, test->other, test->state));
    ck_assert(memcmp(test->state, test->before, sizeof test->state) == 0);
    finish(test);
}
END_TEST

START_TEST(a_later_output_sees_the_old_state) {
    rig *test = start(UPDATES "fp16[?,?,?] old = relu(x = s);", "next; old", 0, 0);
    ck_assert(patched_input(test, 0) && strcmp(patched_input(test, 0), "s") == 0);
    ck_assert(evaluate(test, test->state, test->other));
    ck_assert(memcmp(test->state, test->expected, sizeof test->state) == 0);
    ck_assert(memcmp(test->other, test->before, sizeof test->state) == 0);
    finish(test);
}
END_TEST

START_TEST(only_the_last_output_made_from_an_input_may_share_it) {
    rig *test = start(UPDATES, "next; a", 0, 0);
    ck_assert(!patched_input(test, 0));
    ck_assert(patched_input(test, 1) && strcmp(patched_input(test, 1), "s") == 0);
    ck_assert(evaluate(test, test->other, test->state));
    ck_assert(memcmp(test->other, test->expected, sizeof test->state) == 0);
    ck_assert(memcmp(test->state, test->before, sizeof test->update) == 0);
    finish(test);
}
END_TEST

void add_patches_tests(TCase *tests) {
    ADD_LOOP(tests, a_state_is_changed_in_place_and_never_copied, places);
    tcase_add_test(tests, a_patched_output_may_have_its_own_buffer);
    tcase_add_test(tests, a_slice_that_moves_sees_the_patches);
    tcase_add_test(tests, a_failed_eval_leaves_the_state_alone);
    tcase_add_test(tests, a_later_output_sees_the_old_state);
    tcase_add_test(tests, only_the_last_output_made_from_an_input_may_share_it);
}
