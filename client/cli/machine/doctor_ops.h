/* aneb doctor --ops: a column of verdicts on ops, for the user and for the daemon. */
#pragma once

#include "client/cli/machine/doctor_probes.h"

/* Fills in the settings' folder. Returns the exit code. */
int doctor_ops(probe_settings settings, bool as_json);
