/* Makes a function of each part. */
#pragma once

#include "daemon/import/split/split.h"
#include "daemon/import/split/stages.h"

/* Fills in the `parts` of `out`, but for their causes and FLOPs. `made` gets, for each part of the
 * staging, its place among those, or NULL if nothing needed it. */
bool parts_make(split_plan *plan, const split_options *options, const staging *stages,
                split_function *out, split_part ***made, error_info *error);
