#include "daemon/os/process.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/base/text.h"

void process_follow_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void process_keep_from_children(void *base, size_t bytes) {
    madvise(base, bytes, MADV_DONTFORK);
}

bool process_name(pid_t process, char *out, size_t size) {
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", (int)process);
    const char *slash = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    if (slash)
        text_copy(out, size, slash + 1);
    return slash != NULL;
}

void process_restore_priority(pid_t process) {
    enum {
        FOR_A_PROCESS = 1, /* See ioprio_set(2). */
        FOLLOW_NICENESS = 0
    };
    if (getpriority(PRIO_PROCESS, (id_t)process) > 0)
        setpriority(PRIO_PROCESS, (id_t)process, 0);
    sched_setscheduler(process, SCHED_OTHER, &(struct sched_param){0});
    syscall(SYS_ioprio_set, FOR_A_PROCESS, process, FOLLOW_NICENESS);
}

bool process_is_throttled(void) {
    return getpriority(PRIO_PROCESS, 0) > 0 || sched_getscheduler(0) == SCHED_IDLE;
}

void thread_give_way(void) {
    enum {
        NICENESS = 10
    };
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS); /* On Linux, niceness is per thread. */
}
