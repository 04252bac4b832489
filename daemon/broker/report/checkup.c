#include "daemon/broker/report/checkup.h"

#include <stdlib.h>

#include "daemon/broker/base/child.h"
#include "daemon/broker/workers/supervisor.h"
#include "daemon/cache/opening.h"
#include "daemon/os/memory.h"

#define PATIENCE (500 * MILLISECOND)
/* Longer than evicting or hashing a large model keeps the cache's thread. */
#define STUCK_TIME (30 * SECOND)

typedef struct {
    list_link link;
    job_done *done;
    void *context;
} waiter;

static list waiters;
static uv_timer_t timer;
static int64_t started_at; /* 0 while none is under way. */
static error_info finding;
static bool is_trying_importer;

static void answer_waiters(void) {
    uv_timer_stop(&timer);
    /* An answer may lead to the next request, which waits for a checkup of its own. */
    for (size_t count = waiters.count; count > 0; count--) {
        waiter *next = list_take(&waiters);
        next->done(next->context);
        free(next);
    }
}

static void on_timeout(uv_timer_t *expired) {
    (void)expired;
    answer_waiters();
}

static void examine(cache *store, void *found) {
    if (cache_try_writing(store, found) && child_is_installed(CHILD_IMPORTER, found))
        child_is_installed(CHILD_WORKER, found);
}

static void on_examined(void *found) {
    finding = *(error_info *)found;
    free(found);
    started_at = 0;
    answer_waiters();
}

static void on_trial_exit(void *owner, int status, int signal) {
    (void)owner;
    (void)status;
    (void)signal;
    is_trying_importer = false;
}

/* A program that would not start is tried again, or the alarm would outlast its cause. */
static void retry_failed_starts(void) {
    error_info error;
    if (!is_trying_importer && !child_importer_started(&error))
        is_trying_importer = child_spawn((child){.on_exit = on_trial_exit}, CHILD_IMPORTER,
                                         &(name_list){0}, (int[]){-1, -1, -1}, 3, &error) != NULL;
    for (device *unit = devices; unit < devices + DEVICE_COUNT; unit++) {
        if (unit->unavailable.code != CODE_OK && unit->unavailable.code != CODE_UNAVAILABLE)
            supervisor_need_worker(unit);
    }
}

void checkup_run(job_done *done, void *context) {
    if (started_at && clock_now() - started_at > PATIENCE) {
        done(context);
        return;
    }
    waiter *next = allocate(sizeof *next);
    *next = (waiter){.done = done, .context = context};
    list_append(&waiters, &next->link, next);
    if (!timer.loop)
        uv_timer_init(broker.loop, &timer);
    if (!uv_is_active((uv_handle_t *)&timer))
        timer_start(&timer, on_timeout, PATIENCE, false);
    if (started_at)
        return;
    started_at = clock_now();
    retry_failed_starts();
    cache_thread_change(examine, on_examined, allocate(sizeof(error_info)));
}

bool checkup_passed(error_info *error) {
    if (started_at && clock_now() - started_at > STUCK_TIME)
        return FAIL(error, CODE_TIMEOUT, "the disk of the cache %s has not answered for %.0f s",
                    settings.cache_dir, (double)(clock_now() - started_at) / SECOND);
    *error = finding;
    return finding.code == CODE_OK && child_importer_started(error);
}
