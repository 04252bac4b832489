#include "tests/unit/cli/suites.h"

void unit_add_tests(TCase *tests) {
    add_figure_tests(tests);
    add_golden_frame_tests(tests);
    add_npy_tests(tests);
    add_trace_file_tests(tests);
}
