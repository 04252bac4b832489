/* The rewrite behind --optimize: the Neural Engine runs a 1x1 convolution faster than the same
 * product as a matmul. */
#pragma once

#include "daemon/mil/mil.h"

/* Rewrites each linear or matmul whose shapes are all known, and one of whose factors is a single
 * uncompressed constant matrix. Types must have been inferred and checked. */
void optimize_products(mil_program *program, mil_function *function);
