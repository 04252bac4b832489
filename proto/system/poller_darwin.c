#include "proto/system/poller.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/event.h>
#include <time.h>

#include "proto/system/clock.h"

/* kevent() refuses very long waits. */
#define LONGEST_WAIT (86400 * SECOND)
/* macOS ends a timeout late, together with other timers. Up to this length, that would matter. */
#define LONGEST_EXACT_WAIT (20 * MILLISECOND)

static bool change(int poller, int descriptor, int16_t filter, uint16_t action, uint64_t key) {
    struct kevent event;
    EV_SET(&event, descriptor, filter, action, 0, 0, (void *)(uintptr_t)key);
    return kevent(poller, &event, 1, NULL, 0, NULL) == 0;
}

bool poller_create(int *poller, error_info *error) {
    *poller = kqueue();
    if (*poller < 0)
        return FAIL_SYSTEM(error, "cannot create a kqueue");
    fcntl(*poller, F_SETFD, FD_CLOEXEC);
    return true;
}

bool poller_add(int poller, int descriptor, uint64_t key, error_info *error) {
    return change(poller, descriptor, EVFILT_READ, EV_ADD, key) ||
           FAIL_SYSTEM(error, "cannot watch a descriptor");
}

void poller_watch_output(int poller, int descriptor, uint64_t key, bool wanted) {
    change(poller, descriptor, EVFILT_WRITE, wanted ? EV_ADD : EV_DELETE, key);
}

void poller_remove(int poller, int descriptor) {
    change(poller, descriptor, EVFILT_READ, EV_DELETE, 0);
    change(poller, descriptor, EVFILT_WRITE, EV_DELETE, 0);
}

int poller_wait(int poller, int64_t timeout, uint64_t keys[POLLER_BATCH]) {
    int64_t wait = timeout < 0 ? 0 : timeout < LONGEST_WAIT ? timeout : LONGEST_WAIT;
    struct timespec span = {.tv_sec = wait / SECOND, .tv_nsec = wait % SECOND};
    bool has_timer = wait > 0 && wait <= LONGEST_EXACT_WAIT;
    struct kevent timer;
    EV_SET(&timer, 0, EVFILT_TIMER, EV_ADD | EV_ONESHOT, NOTE_NSECONDS | NOTE_CRITICAL, wait, NULL);
    struct kevent events[POLLER_BATCH];
    int count =
        kevent(poller, &timer, has_timer, events, POLLER_BATCH, timeout == NEVER ? NULL : &span);
    int ready = 0;
    for (int i = 0; i < count; i++) {
        if (events[i].filter == EVFILT_TIMER)
            has_timer = false;
        else
            keys[ready++] = (uint64_t)(uintptr_t)events[i].udata;
    }
    if (has_timer) /* It would make the poller readable later, for nothing. */
        change(poller, 0, EVFILT_TIMER, EV_DELETE, 0);
    return ready;
}
