/* A cap on the importer's own memory. */
#pragma once

#include <stdint.h>

/* From now on, allocations fail once they pass `bytes` in all, where the OS can see to that. Files
 * that are mapped read-only do not count. */
void memory_cap(uint64_t bytes);
