/* A flexible model works out its shapes as it runs, with ops on integers that the Neural Engine
 * lacks. Once the inputs' shapes are fixed, those ops are constants. */
#pragma once

#include "daemon/mil/mil.h"

/* Infers and checks the function's types, and replaces each such op with a `const`. */
bool fold_shape_arithmetic(mil_program *program, mil_function *function, error_info *error);
