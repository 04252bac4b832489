/* Which program is at fault when a worker hangs or dies, and what becomes of it. The second time,
 * it is put in quarantine. An app whose new programs keep doing it may compile none for a while. */
#pragma once

#include "daemon/broker/workers/device.h"

/* Lifts the verdicts that came of time limits shorter than the present ones. */
void blame_start(void);

/* The program at this post took longer than `limit`, a field of `settings`. Loads that wait for it
 * fail with the reason. */
void blame_overrun(device *unit, board_post post, const error_info *reason, const int64_t *limit);

/* Forgets, in memory, what the program has done, and what every app has. */
void blame_forgive(const char *program_id);

/* The worker died without the broker's doing. `signal` is 0 if it exited. */
void blame_death(device *unit, int signal, const error_info *cause);
