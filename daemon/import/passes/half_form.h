/* Some Neural Engines refuse float32 ports. Where casts at the ports are a program's only use of
 * float32, it has a second form without them, and the worker converts as it stages the tensors. */
#pragma once

#include "daemon/import/passes/normalise.h"

/* Whether all functions use float32 for nothing but such casts, and one has a float32 port. */
bool half_form_exists(const normal_program *normal);

/* Rewrites the program into that form. The ports keep their symbols. */
void half_form_apply(normal_program *normal);
