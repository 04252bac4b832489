/* One monotonic clock that all processes of a machine share. It stops while the machine sleeps, so
 * waking up expires no deadline and trips no watchdog. */
#pragma once

#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

/* Nanoseconds since some moment in the past. */
int64_t clock_now(void);
