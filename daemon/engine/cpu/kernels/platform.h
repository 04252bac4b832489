/* What the engine needs to know about the operating system. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; /* For dlopen(). */
    const char *cure; /* If that fails. */
} blas_library;

extern const blas_library platform_blas;

/* Sets the environment that the BLAS will read as it loads. */
void platform_configure_blas(void);

/* Cores worth computing on: at least 1. */
size_t platform_cores(void);

enum {
    PLATFORM_MOST_THREADS = 64
};

/* Threads that share a step's work: one a core, or ANEB_CPU_THREADS. */
size_t platform_threads(void);

void platform_describe(char *chip, size_t chip_size, char *os_build, size_t os_build_size);

/* Asks for large pages under a mapping, where there are such. */
void platform_prefer_large_pages(void *memory, size_t bytes);
