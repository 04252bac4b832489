/* The threads that run evals. The thread that finds an eval runs it, with no hand-over. Where the
 * engine takes two at once, a second thread is woken only when there is a second to run. */
#pragma once

#include "proto/base/error.h"

bool dispatch_start(error_info *error);

/* The rest need the worker's lock. */

/* Something other than a lane has changed. */
void dispatch_wake(void);

/* Starts no more evals, and ends the process once those that have started are over. */
void dispatch_retire(void);
bool dispatch_is_retiring(void);
