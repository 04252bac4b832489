/* What all the daemon's parts share. Everything in
 * broker/ runs on the loop's thread, except the work functions given to other threads. */
#pragma once

#include <uv.h>

#include "daemon/broker/base/settings.h"
#include "daemon/os/list.h"
#include "proto/base/error.h"
#include "proto/system/clock.h"

typedef enum {
    BROKER_SERVING,
    BROKER_DRAINING, /* No new clients or loads; queued evals go on for a while. */
    BROKER_STOPPING, /* Only running evals finish. */
} broker_phase;

typedef struct {
    uv_loop_t *loop;
    broker_phase phase;
    int64_t started_at;
    list clients;     /* Sessions that have said Hello, other than observers. */
    list lobby;       /* The rest. */
    size_t open_jobs; /* Calls, and the loads and searches that may outlast them. */

    int64_t cache_hits;
    int64_t cache_misses;
    int64_t imports;
    int64_t evictions;
    int64_t uploaded_bytes;
} broker_state;

extern broker_state broker;

/* Starts a timer that fires once, or repeats, after at least `time` nanoseconds. */
void timer_start(uv_timer_t *timer, uv_timer_cb callback, int64_t time, bool repeats);
