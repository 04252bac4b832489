/* Trial programs, whose compiles tell which op of a model Apple refuses. */
#pragma once

#include "daemon/import/split/split.h"

/* Replaces the program's functions with one for each kind that the options name, which holds the
 * first op of that kind, with its weights, and little else. */
bool trial_make(normal_program *normal, const split_options *options, error_info *error);
