/* macOS has no limit that fails an allocation, so a thread watches the process's footprint. */
#include "daemon/import/memory_cap.h"

#include <libproc.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "proto/system/clock.h"

static uint64_t most_bytes;
static void (*on_exceeded)(void);

static void *watch(void *unused) {
    (void)unused;
    struct rusage_info_v2 usage;
    while (proc_pid_rusage(getpid(), RUSAGE_INFO_V2, (rusage_info_t *)&usage) == 0) {
        if (usage.ri_phys_footprint > most_bytes)
            on_exceeded();
        nanosleep(&(struct timespec){.tv_nsec = 10 * MILLISECOND}, NULL);
    }
    return NULL;
}

void memory_cap(uint64_t bytes, void (*exceeded)(void)) {
    most_bytes = bytes;
    on_exceeded = exceeded;
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch, NULL) == 0)
        pthread_detach(watcher);
}
