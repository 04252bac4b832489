#include "tests/standin/timing.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <time.h>

#include "proto/system/clock.h"
#include "tests/standin/state.h"

enum {
    LEAD_STEP = 250,
    MOST_LEAD = 60 * MICROSECOND,
};

static void sleep_until(int64_t moment) {
    struct timespec until = {moment / SECOND, moment % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

void timing_pause(double milliseconds) {
    if (milliseconds > 0)
        sleep_until(clock_now() + (int64_t)(milliseconds * MILLISECOND));
}

/* A thread wakes tens of microseconds late. So it asks to wake early, by a lead that settles where
 * it is in time for three sleeps in four, and spins for the little that is left. */
static void wait_exactly(int64_t moment) {
    static _Thread_local int64_t lead;
    static _Thread_local bool has_no_slack;
    if (!has_no_slack)
        has_no_slack = prctl(PR_SET_TIMERSLACK, 1) == 0;
    if (moment - lead > clock_now()) {
        sleep_until(moment - lead);
        if (clock_now() <= moment)
            lead -= LEAD_STEP;
        else if (lead < MOST_LEAD)
            lead += 3 * LEAD_STEP;
    }
    while (clock_now() < moment)
        continue;
}

void timing_occupy_device(int64_t arrival, int64_t duration) {
    static _Atomic int64_t free_at;
    int64_t before = free_at;
    int64_t end;
    do {
        end = (before > arrival ? before : arrival) + duration;
    } while (!atomic_compare_exchange_weak(&free_at, &before, end));
    counter_add(COUNT_BUSY_NANOSECONDS, duration);
    wait_exactly(end);
}
