/* The little of Check that the engine's tests use, for a cross-build that has no libraries. Tests
 * run as they are added, in one process, and the first failure ends it. */
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int passed;
} TCase;

#define START_TEST(name) static void name(int _i __attribute__((unused)))
#define END_TEST

#define ck_abort_msg(...)                                                                          \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(EXIT_FAILURE))
#define ck_assert(condition) ck_assert_msg(condition, "%s", #condition)
#define ck_assert_msg(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))
#define ck_assert_double_eq_tol(x, y, tolerance) ck_assert(fabs((x) - (y)) < (tolerance))

static inline void tcase_add_loop_test(TCase *tests, void (*test)(int), int first, int end) {
    for (int i = first; i < end; i++, tests->passed++)
        test(i);
}

#define tcase_add_test(tests, test) tcase_add_loop_test(tests, test, 0, 1)

/* What main() calls. By then the tests have passed. */
typedef TCase Suite;
typedef TCase SRunner;

#define tcase_create(name) (&(TCase){0})
#define tcase_set_timeout(tests, seconds) (void)(seconds)
#define suite_create(name) ((void)(name), (Suite *)NULL)
#define suite_add_tcase(suite, tests) ((suite) = (tests))
#define srunner_create(suite) (suite)
#define srunner_run_all(runner, mode) printf("%d tests passed\n", (runner)->passed)
#define srunner_ntests_failed(runner) 0
#define srunner_free(runner) (void)(runner)
