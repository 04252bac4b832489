/* Tries out what a load needs, so that a status can say that loads will fail before one has. */
#pragma once

#include "daemon/broker/base/cache_thread.h"

/* Calls `done` once the findings are fresh, or after a short while if the disk keeps it waiting. */
void checkup_run(job_done *done, void *context);

/* Fails with the reason if the last checkup found that a new model could not be stored or imported.
 */
bool checkup_passed(error_info *error);
