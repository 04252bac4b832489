#include "tests/unit/library/folder.h"
#include "tests/unit/library/suites.h"

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, folder_enter, folder_leave);
    add_connect_tests(tests);
    add_eval_tests(tests);
    add_job_tests(tests);
    add_source_tests(tests);
    add_weight_tests(tests);
}
