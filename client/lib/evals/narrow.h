/* The one conversion that can lose a value altogether. */
#pragma once

#include <stddef.h>

/* The place of the first finite value that float16 would make infinite, or `count`. */
size_t find_too_large_for_half(const float *values, size_t count);
