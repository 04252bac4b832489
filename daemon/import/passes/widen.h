/* Keeps ids and indices whole. To save memory, coremltools casts them to 16 bits on their way
 * through a `gather` and the like, without knowing that they fit, and token 50256 becomes -15280.
 */
#pragma once

#include "daemon/mil/mil.h"

/* Leaves dead code behind. Types need not have been inferred. */
void widen_indices(mil_program *program, mil_function *function);
