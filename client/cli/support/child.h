/* Runs another program to its end, and keeps what it printed. */
#pragma once

#include <stdint.h>

#include "proto/base/error.h"

typedef struct {
    char *output; /* Standard output and standard error together. The caller frees it. */
    int status;   /* As waitpid() gives it. */
    bool timed_out;
} child_result;

/* `arguments` end with NULL, and the first is looked for on the PATH. A child that is still running
 * after `limit` nanoseconds is killed. Fails only if it could not be started. */
bool child_run(const char *const *arguments, int64_t limit, child_result *out, error_info *error);

/* For a short command: fails, with what it printed, unless it exits 0. */
bool child_succeeds(const char *const *arguments, error_info *error);
