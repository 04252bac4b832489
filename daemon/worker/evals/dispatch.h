/* The threads that run evals: one for each that the device takes at once, and one for a CPU part.
 * They are alike. The thread that finds work runs it, and goes on from part to part, so an eval is
 * never handed over. Another is woken only to run something beside it, or to keep watch. */
#pragma once

#include "proto/base/error.h"

bool dispatch_start(error_info *error);
