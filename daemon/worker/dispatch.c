#include "daemon/worker/dispatch.h"

#include <unistd.h>

#include "daemon/os/process.h"
#include "daemon/worker/interface.h"
#include "daemon/worker/lane.h"
#include "daemon/worker/report.h"
#include "daemon/worker/usage.h"
#include "proto/system/poller.h"
#include "proto/system/socket.h"
#include "proto/system/spinner.h"

/* While there is work, sleeping lanes' doorbells are checked no more often than this. */
#define DOORBELL_INTERVAL (20 * MICROSECOND)
/* A lane that stays empty for this long is put to sleep, so that idle clients cost nothing. */
#define LANE_PATIENCE MILLISECOND
/* How soon a cancellation or a deadline is noticed while an eval waits for a load. */
#define LOAD_WAIT_INTERVAL (5 * MILLISECOND)
/* A client that has been coming straight back is worth spinning for while it wakes up. */
#define PROMPT_CLIENT_SPIN (200 * MICROSECOND)

enum {
    OWN_DOORBELL_KEY = 0
}; /* No session has this number. */

static struct {
    int own_doorbell[2];
    _Atomic uint32_t sleeps;
    pthread_cond_t second_eval;
    unsigned active_threads;
    int64_t doorbells_checked_at;
    spinner spinner;
    bool is_retiring;
} dispatch = {.second_eval = PTHREAD_COND_INITIALIZER};

void dispatch_wake(void) {
    lane_wake(&dispatch.sleeps, dispatch.own_doorbell[1]);
}

void dispatch_retire(void) {
    dispatch.is_retiring = true;
    dispatch_wake();
}

bool dispatch_is_retiring(void) {
    return dispatch.is_retiring;
}

static void answer_doorbells(const uint64_t *keys, int count, int64_t now) {
    dispatch.doorbells_checked_at = now;
    for (int i = 0; i < count; i++) {
        if (keys[i] == OWN_DOORBELL_KEY)
            lane_drain(dispatch.own_doorbell[0]);
        else
            lane_answer((uint32_t)keys[i], now);
    }
}

static void check_doorbells(int64_t now) {
    bool any_asleep = worker.awake_lanes.count < worker.lanes.count;
    if (!any_asleep || now - dispatch.doorbells_checked_at < DOORBELL_INTERVAL)
        return;
    uint64_t keys[POLLER_BATCH];
    answer_doorbells(keys, poller_wait(worker.doorbells, 0, keys), now);
}

/* Returns whether any lane waits for a load. */
static bool survey_lanes(int64_t now) {
    bool any_awaits_load = false;
    check_doorbells(now);
    FOR_EACH (lane, queue, &worker.awake_lanes, awake_link) {
        lane_status status = lane_survey(queue, now);
        any_awaits_load |= status == LANE_AWAITS_LOAD;
        if (status == LANE_EMPTY && now - queue->active_at > LANE_PATIENCE)
            lane_sleep(queue);
    }
    usage_count_waits();
    return any_awaits_load;
}

/* A retiring worker finishes plans that are under way, unless they would need a load. */
static void keep_only_started_evals(void) {
    FOR_EACH (lane, queue, &worker.awake_lanes, awake_link) {
        if (queue->flow.state != FLOW_RUNNING && !queue->eval.has_started)
            scheduler_withdraw(&worker.scheduler, &queue->flow);
    }
    /* A flow that is only expected, whose lane may be asleep, will never wake this thread. */
    FOR_EACH (scheduler_flow, flow, &worker.scheduler.contenders, link) {
        if (flow->state != FLOW_EXPECTED)
            return;
    }
    _exit(EXIT_RETIRED);
}

static void call_second_thread(int64_t now) {
    int64_t retry_at;
    if (worker.scheduler.contenders.count > 1 &&
        dispatch.active_threads < worker.device.concurrency &&
        scheduler_pick(&worker.scheduler, now, &retry_at))
        pthread_cond_signal(&dispatch.second_eval);
}

/* Returns the time at which the step ended. */
static int64_t run_step(board_post post, lane *queue, int64_t now) {
    step *work = lane_begin_step(queue, now);
    call_second_thread(now);
    report_enter(post, work->program, queue->owner.app, now);
    worker_unlock();
    error_info error;
    bool succeeded = step_run(work, &error);
    worker_lock();
    now = clock_now();
    report_leave(post);
    lane_end_step(queue, succeeded ? NULL : &error, now);
    return now;
}

static bool put_lanes_to_sleep(void) {
    bool all_asleep = true;
    FOR_EACH (lane, queue, &worker.awake_lanes, awake_link) {
        if (!queue->eval.plan)
            all_asleep &= lane_sleep(queue);
    }
    return all_asleep;
}

static void sleep_until(int64_t until, int64_t now) {
    if (!put_lanes_to_sleep())
        return;
    atomic_store(&dispatch.sleeps, 1);
    worker_unlock();
    uint64_t keys[POLLER_BATCH];
    int count = poller_wait(worker.doorbells, until == NEVER ? NEVER : until - now, keys);
    worker_lock();
    atomic_store(&dispatch.sleeps, 0);
    answer_doorbells(keys, count, clock_now());
}

/* Leaves the watch to the other thread, which is in the engine or keeping it already. */
static void stand_by(void) {
    dispatch.active_threads--;
    dispatch_wake();
    pthread_cond_wait(&dispatch.second_eval, &worker.lock);
    dispatch.active_threads++;
}

/* Returns whether it spun, and may do so again. */
static bool spin(int64_t now) {
    worker_unlock();
    bool may_go_on = spinner_yield(&dispatch.spinner, &now);
    worker_lock();
    return may_go_on;
}

static void *run_evals(void *post) {
    worker_lock();
    dispatch.active_threads++;
    int64_t spin_until = 0;
    for (int64_t now = clock_now();;) {
        bool any_awaits_load = survey_lanes(now);
        if (dispatch.is_retiring)
            keep_only_started_evals();
        int64_t retry_at;
        scheduler_flow *flow = scheduler_pick(&worker.scheduler, now, &retry_at);
        if (flow) {
            int64_t spin_time = flow->late_submissions == 0 ? PROMPT_CLIENT_SPIN : SPIN_TIME;
            now = run_step(*(const board_post *)post, flow->owner, now);
            spin_until = now + spin_time;
            continue;
        }
        if (any_awaits_load && retry_at == NEVER)
            retry_at = now + LOAD_WAIT_INTERVAL;
        if (dispatch.active_threads > 1)
            stand_by();
        else if (now >= spin_until)
            sleep_until(retry_at, now);
        else if (!spin(now))
            spin_until = 0;
        now = clock_now();
    }
    return NULL;
}

bool dispatch_start(error_info *error) {
    static board_post posts[] = {POST_FIRST_EVAL, POST_SECOND_EVAL};
    if (!poller_create(&worker.doorbells, error) || !socket_pair(dispatch.own_doorbell, error) ||
        !poller_add(worker.doorbells, dispatch.own_doorbell[0], OWN_DOORBELL_KEY, error))
        return false;
    thread_start(run_evals, &posts[0]);
    if (worker.device.concurrency > 1)
        thread_start(run_evals, &posts[1]);
    return true;
}
