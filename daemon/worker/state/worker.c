#include "daemon/worker/state/worker.h"

#include <assert.h>

#include "proto/lane_layout.h"

worker_state worker = {.lock = PTHREAD_MUTEX_INITIALIZER};

void worker_wake(void) {
    lane_wake(&worker.sleeps, worker.own_doorbell[1]);
}

void worker_retire(void) {
    if (!worker.is_retiring)
        worker.retire_by = clock_now() + worker.retire_time;
    worker.is_retiring = true;
    worker_wake();
}

requester requester_from(uint32_t app, Aneb__Priority priority) {
    static const priority_class classes[] = {
        [ANEB__PRIORITY__PRIORITY_DEFAULT] = CLASS_DEFAULT,
        [ANEB__PRIORITY__PRIORITY_INTERACTIVE] = CLASS_INTERACTIVE,
        [ANEB__PRIORITY__PRIORITY_BACKGROUND] = CLASS_BACKGROUND,
    };
    assert(app < BOARD_APPS && (size_t)priority < CLASS_COUNT);
    return (requester){app, classes[priority]};
}
