/* The log: one line an event on standard error, with control characters escaped. */
#pragma once

#include "proto/base/error.h"

typedef enum {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG
} log_level;

/* The levels' names, in order, then NULL. */
extern const char *const log_level_names[];

/* Until this is called, the name is "aneb" and only errors and warnings are written. */
void log_configure(const char *process_name, log_level most_detailed);

/* Points standard error at a file that stays small: at its limit, it is copied to PATH.old and
 * emptied, so that children that inherited it need not reopen anything. */
bool log_to_file(const char *path, error_info *error);

void log_write(log_level level, const char *format, ...) PRINTF_LIKE(2);
