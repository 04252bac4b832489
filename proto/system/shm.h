/* Shared memory behind a descriptor. Only the daemon creates it. */
#pragma once

#include <stddef.h>

#include "proto/base/error.h"

/* Makes zero-filled memory that nobody can resize, so that no mapping of it can fault. */
bool shm_create(size_t bytes, int *descriptor, error_info *error);

/* Maps it for reading and writing. The descriptor may be closed afterwards. */
bool shm_map(int descriptor, size_t bytes, void **base, error_info *error);

/* Does nothing with NULL. */
void shm_unmap(void *base, size_t bytes);

/* There is no empty mapping, so memory for an empty tensor is one byte long. */
static inline size_t shm_length(size_t bytes) {
    return bytes ? bytes : 1;
}
