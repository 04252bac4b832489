/* Passing time as a device does: with the cores left free, and one eval after another. */
#pragma once

#include <stdint.h>

void timing_pause(double milliseconds);

/* Returns when an eval that arrived at `arrival` would be done, behind those before it. */
void timing_occupy_device(int64_t arrival, int64_t duration);
