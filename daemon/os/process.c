#include "daemon/os/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/os/log.h"

enum {
    STACK_BYTES = 8 << 20, /* macOS would give 512 KiB. */
    MOST_DESCRIPTORS = 1 << 17,
};

void thread_start(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int failure = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (failure) {
        log_write(LOG_LEVEL_ERROR, "cannot start a thread: %s; exiting", strerror(failure));
        _exit(EXIT_FAILURE);
    }
}

uint64_t process_raise_descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* macOS calls its hard limit infinite, yet refuses values above a sysctl. */
    rlim_t wanted = limit.rlim_max < MOST_DESCRIPTORS ? limit.rlim_max : MOST_DESCRIPTORS;
    for (; wanted > limit.rlim_cur; wanted /= 2) {
        if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}) == 0)
            return wanted;
    }
    return limit.rlim_cur < MOST_DESCRIPTORS ? limit.rlim_cur : MOST_DESCRIPTORS;
}
