/* All the cpu engine's tests are one program, which loads the BLAS once, before Check forks. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/cpu/snippet.h"

void unit_add_tests(TCase *tests) {
    /* More than the machine may have, and odd, so that work is shared out unevenly. */
    setenv("ANEB_CPU_THREADS", "3", 0);
    error_info error;
    if (!cpu_start(&error)) {
        fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
#define SUITE(name)                                                                                \
    void add_##name##_tests(TCase *);                                                              \
    add_##name##_tests(tests);
#include "tests/unit/cpu/suites.h"
}
