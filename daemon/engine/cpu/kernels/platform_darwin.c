#include "daemon/engine/cpu/kernels/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysctl.h>

const blas_library platform_blas = {
    .path = "/System/Library/Frameworks/Accelerate.framework/Accelerate",
    .cure = "Accelerate is part of macOS, so this installation is damaged",
};

void platform_configure_blas(void) {
    setenv("VECLIB_MAXIMUM_THREADS", "1", 1);
}

/* Only the performance cores: a step ends with its slowest share. */
size_t platform_cores(void) {
    int cores = 0;
    size_t size = sizeof cores;
    if (sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, NULL, 0) != 0)
        sysctlbyname("hw.physicalcpu", &cores, &size, NULL, 0);
    return cores > 0 ? (size_t)cores : 1;
}

static void read_text(const char *name, char *out, size_t size) {
    size_t length = size;
    if (sysctlbyname(name, out, &length, NULL, 0) != 0)
        snprintf(out, size, "unknown");
}

void platform_describe(char *chip, size_t chip_size, char *os_build, size_t os_build_size) {
    read_text("machdep.cpu.brand_string", chip, chip_size);
    read_text("kern.osversion", os_build, os_build_size);
}

void platform_prefer_large_pages(void *memory, size_t bytes) {
    (void)memory;
    (void)bytes;
}
