/* Evaluates a plan over and over, and times it as a client sees it. */
#pragma once

#include <aneb.h>

#include "proto/base/error.h"

typedef struct {
    uint64_t evals; /* That succeeded. */
    uint64_t lost;  /* To a worker's death. Any other failure ends the measurement. */
    double seconds;
    double device_seconds; /* The completions' own figures, summed. */
    double queue_seconds;
    double p50_us; /* Round trips. */
    double p99_us;
    double max_us;
} measurement;

/* Keeps `depth` evals in flight for `seconds`, or until interrupted(), then collects the rest. */
bool measure(aneb_client *client, aneb_plan *plan, uint32_t depth, double seconds, measurement *out,
             error_info *error);
