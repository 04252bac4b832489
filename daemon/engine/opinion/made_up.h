/* An eval of the worker's own, to see what a trial program computes. */
#pragma once

#include "daemon/engine/opinion/sample.h"

/* Runs a function on seeded numbers between -1 and 1, or zeros for what is no float. */
bool sample_made_up_eval(const engine *runner, engine_program *loaded, const variant *source,
                         size_t function, engine_sample **out, error_info *error);
