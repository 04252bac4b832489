#include "proto/system/spinner.h"

/* A pause that takes this long ran somebody's whole time slice. A sleeper would have been woken
 * ahead of them, so spinning now only loses. */
#define SLOW_YIELD MILLISECOND
#define SHORTEST_QUIET (10 * MILLISECOND)
#define LONGEST_QUIET (640 * MILLISECOND)

static void fall_quiet(spinner *state, int64_t now) {
    bool still_busy = state->quiet_time && now - state->quiet_until < state->quiet_time;
    if (!still_busy)
        state->quiet_time = SHORTEST_QUIET;
    else if (state->quiet_time < LONGEST_QUIET)
        state->quiet_time *= 4;
    state->quiet_until = now + state->quiet_time;
}

bool spinner_yield(spinner *state, int64_t *now) {
    int64_t before = *now;
    if (before < state->quiet_until)
        return false;
    spinner_pause();
    *now = clock_now();
    if (*now - before < SLOW_YIELD)
        return true;
    fall_quiet(state, *now);
    return false;
}
