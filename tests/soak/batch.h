/* Many evals of a client's tasks at once, some with deadlines, some cancelled, and some of a plan
 * that is freed under them. Each must complete once, in its device's order, for a reason that was
 * given; and each surface must then show just the evals that succeeded. */
#pragma once

#include "tests/soak/task.h"

enum {
    BATCH_TASKS = 3
};

void batch_run(task tasks[BATCH_TASKS]);
