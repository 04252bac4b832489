/* Keeps each app's counters on the board, and the device's. Needs the worker's lock. */
#pragma once

#include "daemon/worker/state/worker.h"

/* A step has used the device. */
void usage_count_time(uint32_t app, int64_t time, int64_t now);

/* Every flow that is ready waited behind that step. Call it after the next survey of the lanes,
 * which finds those that arrived while the step ran. */
void usage_count_waits(void);

/* An eval is over. `error` is NULL after a success. */
void usage_count_eval(uint32_t app, int64_t latency, int64_t run_time, const error_info *error,
                      int64_t now);

void usage_count_reload(uint32_t app);
