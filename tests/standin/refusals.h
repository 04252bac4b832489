/* What Apple's compiler does not take. */
#pragma once

#include "daemon/mil/mil.h"
#include "tests/standin/faults.h"

/* Fails as the compiler of the chosen target would, and writes in the notes what Apple does not
 * say: at which op, and why. The program's weights must be mapped. */
bool refusals_admit(const mil_program *program, const controls *given, fault *out);
