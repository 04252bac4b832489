/* Writes out arguments that coremltools calls optional, and always writes. Apple's parser fails
 * without them: "Required param 'pad' is missing". */
#pragma once

#include "daemon/mil/mil.h"

/* A float default is rounded to the op's own type, which is all that the Neural Engine takes. The
 * CPU does better without. */
void defaults_spell_out(mil_program *program, mil_function *function, bool with_floats);
