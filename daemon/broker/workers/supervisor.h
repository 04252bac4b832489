/* Starts a device's worker, listens to it, and replaces it when it dies. */
#pragma once

#include "daemon/broker/base/child.h"
#include "daemon/broker/workers/device.h"

typedef struct worker_process {
    device *device;
    child *process;
    connection connection;
    unsigned open_parts; /* The process and the connection. */
    bool has_opened;
    int64_t pinged_at; /* 0 once it has answered. */
    /* Set when the broker has decided to end it, or it has said that it cannot serve. */
    error_info ending;
    bool is_killed;
    bool is_retiring;
} worker_process;

/* Starts a worker unless one runs or is due. If none can serve, the device's requests fail. */
void supervisor_need_worker(device *unit);

/* Ends the worker at once. */
void supervisor_kill(device *unit, const error_info *reason);
