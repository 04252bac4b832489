/* Work on the cache as a whole: eviction, and operators' commands. One piece runs at a time. */
#pragma once

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/clients/call.h"

/* Has the budget checked soon. */
void maintenance_request(void);

/* Calls `resume` once the eviction that is under way has ended. */
void maintenance_after(job_done *resume, void *context);

bool maintenance_is_busy(void);

request_handler handle_cache;
