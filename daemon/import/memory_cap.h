/* A cap on the importer's own memory. */
#pragma once

#include <stdint.h>

/* From now on, allocations fail once they pass `bytes` in all, or where the OS cannot see to that,
 * `exceeded` is called on another thread. Files that are mapped read-only do not count. */
void memory_cap(uint64_t bytes, void (*exceeded)(void));
