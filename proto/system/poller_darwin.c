#include "proto/system/poller.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/event.h>
#include <time.h>

#include "proto/system/clock.h"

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
    enum {
        LONGEST_WAIT_SECONDS = 86400
    }; /* kevent() refuses very long ones. */
    int64_t limit = LONGEST_WAIT_SECONDS * SECOND;
    int64_t wait = timeout < 0 ? 0 : timeout < limit ? timeout : limit;
    struct timespec span = {.tv_sec = wait / SECOND, .tv_nsec = wait % SECOND};
    struct kevent events[POLLER_BATCH];
    int count = kevent(poller, NULL, 0, events, POLLER_BATCH, timeout == NEVER ? NULL : &span);
    for (int i = 0; i < count; i++)
        keys[i] = (uint64_t)(uintptr_t)events[i].udata;
    return count < 0 ? 0 : count;
}
