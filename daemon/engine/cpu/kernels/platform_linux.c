#include "daemon/engine/cpu/kernels/platform.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "daemon/engine/cpu/kernels/vector.h"

const blas_library platform_blas = {
    .path = "libopenblas.so.0",
    .cure = "install OpenBLAS (on Debian: apt-get install libopenblas0)",
};

void platform_configure_blas(void) {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    setenv("OMP_NUM_THREADS", "1", 1);
    /* OpenBLAS goes by model numbers, and gives a processor newer than itself its SSE3 kernels. */
    const char *core = vector_openblas_core();
    if (core)
        setenv("OPENBLAS_CORETYPE", core, 0);
}

size_t platform_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

void platform_describe(char *chip, size_t chip_size, char *os_build, size_t os_build_size) {
    struct utsname system = {0};
    uname(&system);
    snprintf(chip, chip_size, "%s", system.machine);
    snprintf(os_build, os_build_size, "%s", system.release);
}

void platform_prefer_large_pages(void *memory, size_t bytes) {
    madvise(memory, bytes, MADV_HUGEPAGE);
}
