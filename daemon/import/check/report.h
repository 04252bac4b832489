/* `aneb-import inspect`, `check` and `print`, which the command line runs on a user's own files.
 * They need no weight files. docs/json.md describes the JSON. */
#pragma once

#include <stdio.h>

#include "daemon/import/passes/normalise.h"

typedef enum {
    REPORT_INSPECT,
    REPORT_CHECK,
    REPORT_TEXT /* The MIL that the engines would get. */
} report_kind;

/* Normalises the program, with the weight files under `folder`. Writes nothing if it fails. */
bool report_write(mil_program *program, const char *folder, const normal_options *options,
                  report_kind kind, FILE *out, error_info *error);
