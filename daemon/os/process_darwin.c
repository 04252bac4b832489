#include "daemon/os/process.h"

#include <errno.h>
#include <libproc.h>
#include <pthread/qos.h>
#include <stdlib.h>
#include <string.h>
#include <sys/event.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/base/text.h"

static void *await_parent(void *unused) {
    (void)unused;
    pid_t parent = getppid();
    int queue = kqueue();
    if (queue < 0)
        return NULL;
    struct kevent event;
    EV_SET(&event, parent, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, NULL);
    /* An orphan's parent is launchd, and a parent that has just gone is an error event. */
    while (parent != 1 && kevent(queue, &event, 1, &event, 1, NULL) < 0 && errno == EINTR)
        continue;
    _exit(EXIT_FAILURE);
}

void process_follow_parent(void) {
    thread_start(await_parent, NULL);
}

/* libuv uses posix_spawn() here, which copies no mapping. */
void process_keep_from_children(void *base, size_t bytes) {
    (void)base;
    (void)bytes;
}

bool process_name(pid_t process, char *out, size_t size) {
    char path[PROC_PIDPATHINFO_MAXSIZE];
    const char *slash = proc_pidpath(process, path, sizeof path) > 0 ? strrchr(path, '/') : NULL;
    if (slash)
        text_copy(out, size, slash + 1);
    return slash != NULL;
}

/* There are two background flags, and both are inherited. A process clears one of them for itself,
 * and only another can clear the other. A clamp on its QoS cannot be lifted at all. */
void process_restore_priority(pid_t process) {
    setpriority(PRIO_DARWIN_PROCESS, (id_t)process, 0);
    if (getpriority(PRIO_PROCESS, (id_t)process) > 0)
        setpriority(PRIO_PROCESS, (id_t)process, 0);
    if (process == getpid())
        setiopolicy_np(IOPOL_TYPE_DISK, IOPOL_SCOPE_PROCESS, IOPOL_DEFAULT);
}

bool process_is_throttled(void) {
    qos_class_t chosen = qos_class_self();
    return getpriority(PRIO_PROCESS, 0) > 0 ||
           (chosen != QOS_CLASS_UNSPECIFIED && chosen < QOS_CLASS_DEFAULT);
}

void thread_give_way(void) {
    /* The utility and background classes would also throttle the disk, and a compile with it. */
    pthread_set_qos_class_self_np(QOS_CLASS_DEFAULT, QOS_MIN_RELATIVE_PRIORITY);
}
