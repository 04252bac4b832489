/* Which program is at fault when a worker hangs or dies, and what becomes of it. The second time,
 * it is put in quarantine. */
#pragma once

#include "daemon/broker/workers/device.h"

/* The program at this post is at fault. Loads that wait for it fail with the reason. */
void blame_post(device *unit, board_post post, const error_info *reason);

/* The worker died without the broker's doing. `signal` is 0 if it exited. */
void blame_death(device *unit, int signal, const error_info *cause);
