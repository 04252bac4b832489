/* Allocation for a short-lived command: when memory runs out, it says so and exits 1. */
#pragma once

#include <stddef.h>

#include "proto/base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zero-filled. */
NEVER_NULL void *allocate_array(size_t count, size_t size);
NEVER_NULL char *format_string(const char *format, ...) PRINTF_LIKE(1);

/* For what something else allocated: returns it, or exits if it is NULL. */
NEVER_NULL void *require_memory(void *memory);
