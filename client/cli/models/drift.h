/* The part of `aneb verify` that needs no ANE: the model against itself in float32. */
#pragma once

#include <jansson.h>

#include "client/cli/models/workload.h"
#include "client/cli/support/command.h"

/* On the inputs and states that the packed surfaces hold. The caller releases the result, which is
 * the "fp32" of docs/json.md. */
json_t *drift_measure(const command_line *line, const workload *work, double tolerance,
                      error_info *error);

void drift_print(const json_t *drift);

/* Fails if there is a culprit, and names it with its cure. */
bool drift_judge(const json_t *drift, error_info *error);
