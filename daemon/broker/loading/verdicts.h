/* What a split's description means for the load that has found it. */
#pragma once

#include "daemon/broker/loading/selection.h"
#include "import.pb-c.h"

/* Adds to `choice` each of this machine's verdicts on ops that the planner did not go by, and says
 * whether there were any. So a split is keyed by no verdict but those that bear on it. It runs on
 * the cache's thread. */
bool verdicts_adopt(cache *store, const char *platform, const char *program_id,
                    const Aneb__VariantDescription *split, selection *choice);

/* Fails with the reason if no part is on the ANE. Otherwise `error` is left as it is. */
bool verdicts_check_parts(const Aneb__VariantFunction *function, error_info *error);

/* Says what device auto does with the function, and returns whether any of it is on the CPU. */
bool verdicts_describe_auto(const Aneb__VariantFunction *function, error_info *out);
