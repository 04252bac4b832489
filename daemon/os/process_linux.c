#include "daemon/os/process.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

void thread_give_way(void) {
    enum {
        NICENESS = 10
    };
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS); /* On Linux, niceness is per thread. */
}
