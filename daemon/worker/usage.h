/* Keeps each app's counters on the board, and the device's. Needs the worker's lock. */
#pragma once

#include "daemon/worker/worker.h"

/* A step has used the device, while every flow that is ready now waited for it. */
void usage_count_time(uint32_t app, int64_t time, int64_t now);

/* An eval is over. `error` is NULL after a success. */
void usage_count_eval(uint32_t app, int64_t latency, int64_t run_time, const error_info *error,
                      int64_t now);

void usage_count_reload(uint32_t app);
