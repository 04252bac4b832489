/* A set of descriptors to wait on, which is itself a descriptor that poll() finds readable when one
 * of them is ready: epoll or kqueue. Close it with close(). */
#pragma once

#include <stdint.h>

#include "proto/base/error.h"

enum {
    POLLER_BATCH = 64
};

bool poller_create(int *poller, error_info *error);

/* Watches for input or a hang-up, level-triggered. */
bool poller_add(int poller, int descriptor, uint64_t key, error_info *error);

/* Starts or stops also watching an added descriptor for room to write. */
void poller_watch_output(int poller, int descriptor, uint64_t key, bool wanted);

void poller_remove(int poller, int descriptor);

/* Waits up to `timeout` nanoseconds, which may be 0 or NEVER, and returns how many keys are ready.
 * A signal ends the wait with none. */
int poller_wait(int poller, int64_t timeout, uint64_t keys[POLLER_BATCH]);
