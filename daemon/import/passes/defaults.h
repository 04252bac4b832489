/* Writes out arguments that coremltools calls optional, and always writes. Apple's parser fails
 * without them: "Required param 'pad' is missing". */
#pragma once

#include "daemon/mil/mil.h"

bool defaults_spell_out(mil_program *program, mil_function *function, error_info *error);
