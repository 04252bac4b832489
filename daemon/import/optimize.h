/* The rewrite behind --optimize: the Neural Engine runs a 1x1 convolution faster than the same
 * product as a matmul. */
#pragma once

#include "daemon/mil/mil.h"

/* Whether the op is a linear or matmul that would be rewritten: one of its factors is a single
 * uncompressed constant matrix, and all its shapes are known. */
bool optimize_applies(const mil_operation *operation);

/* Types must have been inferred and checked. */
void optimize_products(mil_program *program, mil_function *function);
