/* Finds out what this machine's Neural Engine makes of one op. */
#pragma once

#include "daemon/engine/ane/doctor/probe_table.h"
#include "proto/base/error.h"

typedef struct {
    /* "yes", "no", or "rough" for wrong numbers; "unknown" after a failure that may pass. */
    const char *verdict;
    char note[ERROR_MESSAGE_SIZE];
} probe_result;

/* Both engines must be open. It works in `folder`, and leaves nothing there or with Apple. */
void probe_run(const probe *given, const char *folder, probe_result *out);
