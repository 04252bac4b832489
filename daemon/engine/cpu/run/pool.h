/* The process's helper threads, which share out the tasks of a step. They watch for work only
 * while an eval holds the pool, and otherwise sleep with no timer. */
#pragma once

#include <stdbool.h>

#include "daemon/engine/cpu/kernels/kernel.h"

/* Starts the helpers, unless they run already. One that cannot start is done without. */
void pool_start(void);

/* Takes the pool for one eval. Returns false at once if another has it. */
bool pool_acquire(void);
void pool_release(void);

/* Does all the call's tasks. Each thread's scratch lies `scratch_bytes` after the last one's. */
void pool_run(cpu_kernel *kernel, const kernel_call *call, size_t scratch_bytes);
