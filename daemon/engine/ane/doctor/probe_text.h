/* Makes a whole program of a probe, written as Apple's own compiler writes them. */
#pragma once

#include "daemon/engine/ane/doctor/probe_table.h"
#include "daemon/engine/ane/trial.h"
#include "daemon/mil/mil.h"

typedef struct {
    trial program; /* Its inputs have their values, and its outputs room for theirs. */
    variant_tensor tensors[TRIAL_MAX_TENSORS];
    char *source;
    char *text;
    mil_program *parsed;
} probe_program;

/* In the newest opset that the target's macOS knows. Free it even after a failure. */
bool probe_program_write(const probe *given, const char *target, probe_program *out,
                         error_info *error);
void probe_program_free(probe_program *written);
