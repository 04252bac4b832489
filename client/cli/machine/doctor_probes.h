/* Has `aneb-worker --report` probe ops, at a pace that spares Apple's compiler service. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "proto/base/error.h"

#define PROBE_UNKNOWN "unknown"

typedef struct {
    const char *folder; /* For the probes' files. */
    bool in_memory;
    const char **ops; /* None means all. */
    size_t op_count;
    double pause;   /* Seconds after a failure. Negative: as long as this machine needs. */
    double timeout; /* Seconds for one probe. */
} probe_settings;

/* Returns `target`, `chip`, `os_build`, `standin`, and `probes`, each of which has `op`, `form`,
 * `verdict` and `note`. NULL if the engine cannot be probed. */
json_t *probes_run(const probe_settings *settings, error_info *error);
