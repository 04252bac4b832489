/* Counts this process's allocations, and fails each in turn, against a real daemon. It replaces
 * glibc's allocator, so it is not built with a sanitizer. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/library/suites.h"

#define REPLACEMENT __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator. */
void *__libc_realloc(void *memory, size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *memory);
/* NOLINTEND(bugprone-reserved-identifier) */

static long allocations;
static long failing_allocation;
static long live_blocks;

static bool must_fail(void) {
    if (++allocations != failing_allocation)
        return false;
    errno = ENOMEM;
    return true;
}

REPLACEMENT void *realloc(void *memory, size_t size) {
    void *moved = must_fail() ? NULL : __libc_realloc(memory, size);
    live_blocks += moved && !memory;
    return moved;
}

REPLACEMENT void *calloc(size_t count, size_t size) {
    void *memory = must_fail() ? NULL : __libc_calloc(count, size);
    live_blocks += memory != NULL;
    return memory;
}

REPLACEMENT void *malloc(size_t size) {
    void *memory = must_fail() ? NULL : __libc_realloc(NULL, size);
    live_blocks += memory != NULL;
    return memory;
}

REPLACEMENT void free(void *memory) {
    live_blocks -= memory != NULL;
    __libc_free(memory);
}

/* Each `name` is another file to upload. */
static bool load(aneb_transport transport, long name, aneb_client **client, aneb_model **model) {
    char text[256];
    int length = snprintf(text, sizeof text,
                          "program(1.3) { func main<ios18>(tensor<fp16, [1, 2]> x) {"
                          "tensor<fp16, [1, 2]> y = mul(x = x, y = x)[name = string(\"%ld\")];"
                          "} -> (y); }",
                          name);
    aneb_connect_options options = {
        .size = sizeof options, .transport = transport, .flags = ANEB_CONNECT_NO_START};
    aneb_source *source = NULL;
    bool loaded = !aneb_connect(&options, client) &&
                  !aneb_source_from_memory(ANEB_FORMAT_MIL, text, length, NULL, &source) &&
                  !aneb_load_source(*client, source, NULL, model);
    aneb_source_free(source);
    return loaded;
}

/* Returns whether it succeeded, and sets `y` if so. */
static bool whole_job(aneb_transport transport, long name, float y[2]) {
    aneb_client *client = NULL;
    aneb_model *model = NULL;
    float x[2] = {2, 3};
    bool ran = load(transport, name, &client, &model) &&
               !aneb_run(model, &(aneb_input){"x", ANEB_FLOAT32, x, sizeof x}, 1,
                         &(aneb_output){"y", ANEB_FLOAT32, y, sizeof x}, 1);
    aneb_model_free(model);
    aneb_disconnect(client);
    return ran;
}

START_TEST(each_failed_allocation_is_an_error_and_leaks_nothing) {
    float y[2];
    ck_assert(whole_job(_i, -1 - _i, y));
    long failures = 0;
    bool was_reached = true;
    for (long turn = 1; was_reached; turn++) {
        y[0] = y[1] = 0;
        long blocks_before = live_blocks;
        allocations = 0;
        failing_allocation = turn;
        bool ran = whole_job(_i, _i == ANEB_TRANSPORT_LANE ? turn : -1, y);
        failing_allocation = 0;
        was_reached = allocations >= turn;
        long leaked = live_blocks - blocks_before;
        ck_assert_msg(leaked == 0, "failing allocation %ld leaked %ld blocks", turn, leaked);
        ck_assert_msg(ran ? y[0] == 4 && y[1] == 9 : strstr(aneb_last_error(), "memory") != NULL,
                      "failing allocation %ld gave: %s", turn, aneb_last_error());
        failures += !ran;
    }
    ck_assert_int_gt(failures, 30);
}

START_TEST(submit_and_poll_on_a_lane_do_not_allocate) {
    aneb_client *client = NULL;
    aneb_model *model = NULL;
    aneb_surface *surface = NULL;
    aneb_surface *spare = NULL;
    aneb_plan *plan = NULL;
    ck_assert(load(ANEB_TRANSPORT_LANE, -1, &client, &model));
    assert_ok(aneb_surface_for_port(model, "x", 0, 0, &surface));
    assert_ok(aneb_surface_for_port(model, "x", 0, 0, &spare));
    aneb_binding bindings[] = {{"x", surface}, {"y", surface}};
    assert_ok(aneb_plan_create(client, &(aneb_step){model, bindings, 2}, 1, &plan));
    aneb_surface_free(spare); /* A poll will come upon the reply to this. */
    long completed = 0;
    allocations = 0;
    while (completed < 1000) {
        aneb_submit(plan, 0, 0);
        completed += aneb_poll(client, NULL) != ANEB_AGAIN;
    }
    long allocated = allocations;
    ck_assert_int_eq(allocated, 0);
    assert_ok(aneb_eval(plan, NULL));
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_failed_allocation_is_an_error_and_leaks_nothing, 0, 2);
    tcase_add_test(tests, submit_and_poll_on_a_lane_do_not_allocate);
}
