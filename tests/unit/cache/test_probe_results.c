/* The file that `aneb doctor --ops` leaves becomes verdicts: once, and on its own platform. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/cache/op_verdicts.h"
#include "daemon/cache/opening.h"
#include "proto/probe_results.h"
#include "tests/unit/unit.h"

static char folder[] = "/tmp/aneb-probes-XXXXXX";
static cache store;

static void set_up(void) {
    error_info error;
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_msg(cache_open(folder, &store, &error), "%s", error.message);
}

static void tear_down(void) {
    cache_close(&store);
    remove_tree(folder);
}

static void leave_results(const char *text) {
    path_buffer path;
    error_info error;
    ck_assert(folder_create_parent(path_join(path, folder, PROBE_RESULTS_FILE), &error));
    ck_assert(file_write(path, text, strlen(text), &error));
}

static void expect_verdicts(const char *platform, const char *expected) {
    name_list found = {0};
    char joined[128] = "";
    cache_list_op_verdicts(&store, platform, "program", &found);
    for (size_t i = 0, used = 0; i < found.count && used < sizeof joined; i++)
        used += snprintf(joined + used, sizeof joined - used, i ? " %s" : "%s", found.names[i]);
    names_free(&found);
    ck_assert_str_eq(joined, expected);
}

START_TEST(results_wait_for_their_platform_and_count_once) {
    leave_results("M3 24A1\ngelu\tyes\npad\tyes\ngelu\tno\n");
    expect_verdicts("M3 24B2", "");
    expect_verdicts("M3 24A1", "gelu=no pad=yes");
    cache_set_op_verdict(&store, "M3 24A1", &(op_verdict){"pad", "", "rough"});
    expect_verdicts("M3 24A1", "gelu=no pad=rough");
}

START_TEST(damaged_lines_are_passed_over) {
    leave_results("");
    expect_verdicts("M3 24A1", "");
    leave_results("M3 24A1\n\tno\ncast\tsome\n--x=y\tno\nadd\n\natan\trough\nrelu\tye");
    expect_verdicts("M3 24A1", "atan=rough");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, results_wait_for_their_platform_and_count_once);
    tcase_add_test(tests, damaged_lines_are_passed_over);
}
