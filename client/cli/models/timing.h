/* `aneb inspect --time`: where an eval's time goes. */
#pragma once

#include <jansson.h>

#include "client/cli/support/command.h"

/* Loads the model, and runs it on made-up inputs. The caller releases the result, which is the
 * "time" of docs/json.md. */
json_t *timing_measure(const command_line *line, error_info *error);

void timing_print(const json_t *timing);
