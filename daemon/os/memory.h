/* Allocation for the daemon's processes. These never return NULL: the process says why and exits,
 * and is started again from what is on disk. So they are only for sizes that a limit bounds; memory
 * whose size a model or a client chooses comes from malloc(), and its failure is an error. */
#pragma once

#include <stddef.h>

#include "proto/base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zero-filled. */
NEVER_NULL void *allocate(size_t bytes);
NEVER_NULL void *allocate_array(size_t count, size_t size);

NEVER_NULL void *reallocate_array(void *array, size_t count, size_t size);

/* Makes room for one more in an array of `count` that only this function has ever sized. */
NEVER_NULL void *grow_array(void *array, size_t count, size_t size);

NEVER_NULL void *copy_bytes(const void *bytes, size_t size);
NEVER_NULL char *copy_string(const char *text);
NEVER_NULL char *format_string(const char *format, ...) PRINTF_LIKE(1);

/* For what a library allocated: returns it, or exits if it is NULL. */
NEVER_NULL void *require_memory(void *memory);
