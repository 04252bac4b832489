/* Finds the op at which float16 spoils a function's outputs, by running it in float32 as well. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "daemon/import/passes/ports.h"

/* `inputs` holds the packed elements of each input and state, in order. The answer is the "fp32" of
 * `aneb verify` in docs/json.md, or NULL. */
json_t *drift_find(const port_list *ports, FILE *inputs, double tolerance, error_info *error);
