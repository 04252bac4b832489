/* Ends a worker that is stuck. It looks only while a device has plans or requests, so a daemon with
 * nothing to do never wakes. */
#pragma once

#include "daemon/broker/workers/device.h"

void watchdog_start(device *unit);

/* The time limit for what a post does. */
int64_t watchdog_limit(board_post post);
