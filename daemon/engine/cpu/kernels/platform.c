#include "daemon/engine/cpu/kernels/platform.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/engine/cpu/kernels/kernel.h"

static size_t threads;

static void count_threads(void) {
    const char *setting = getenv("ANEB_CPU_THREADS");
    long wanted = setting ? strtol(setting, NULL, 10) : 0;
    threads = smaller(wanted > 0 ? (size_t)wanted : platform_cores(), PLATFORM_MOST_THREADS);
}

size_t platform_threads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_threads);
    return threads;
}
