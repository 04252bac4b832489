/* Each file of this program adds its tests. */
#pragma once

#include "tests/unit/unit.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

void add_figure_tests(TCase *tests);
void add_golden_frame_tests(TCase *tests);
void add_npy_tests(TCase *tests);
void add_trace_file_tests(TCase *tests);
