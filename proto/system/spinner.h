/* Waiting without sleeping, for as long as the machine has a core to spare. Zero it to start. */
#pragma once

#include <stdbool.h>

#include "proto/system/clock.h"

/* Longer than a wake-up costs is not worth spinning for. */
#define SPIN_TIME (50 * MICROSECOND)

typedef struct {
    int64_t quiet_until;
    int64_t quiet_time;
} spinner;

/* Pauses once and updates *now. Returns false if the caller should sleep instead. */
bool spinner_yield(spinner *state, int64_t *now);

/* From the platform's file: the shortest wait that lets the awaited thread run. */
void spinner_pause(void);
