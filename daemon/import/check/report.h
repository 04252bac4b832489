/* `aneb-import inspect`, `check` and `print`, which the command line runs on a user's own files.
 * They need no weight files. docs/json.md describes the JSON. */
#pragma once

#include <stdio.h>

#include "daemon/import/split/split.h"

typedef enum {
    REPORT_INSPECT,
    REPORT_CHECK,
    REPORT_TEXT /* The MIL that the CPU would get. */
} report_kind;

typedef struct {
    report_kind kind;
    normal_options normal;
    split_options split;     /* These two are for a check. */
    const char *emit_folder; /* Where its parts are written, or NULL. */
} report_options;

/* Normalises the program, with the weight files under `folder`. Prints nothing if it fails. */
bool report_write(mil_program *program, const char *folder, const report_options *options,
                  FILE *out, error_info *error);
