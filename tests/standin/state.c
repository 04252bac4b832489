#include "tests/standin/state.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The file names its counters, so that readers need no list of their own. */
typedef struct {
    char name[24];
    _Atomic int64_t value;
} record;

static const char *const names[COUNT_FIRST_SURFACE] = {
    [COUNT_COMPILES] = "compiles",
    [COUNT_LOADS] = "loads",
    [COUNT_EVALS] = "evals",
    [COUNT_COMPILE_FAULTS] = "compile_faults",
    [COUNT_LOAD_FAULTS] = "load_faults",
    [COUNT_EVAL_FAULTS] = "eval_faults",
    [COUNT_FAILED_COMPILES] = "failed_compiles",
    [COUNT_UNLOADS] = "unloads",
    [COUNT_PURGES] = "purges",
    [COUNT_REQUESTS] = "requests",
    [COUNT_IN_MEMORY_MODELS] = "in_memory_models",
    [COUNT_BUSY_NANOSECONDS] = "busy_ns",
    [COUNT_LOADED] = "loaded",
    [COUNT_MOST_LOADED] = "most_loaded",
    [COUNT_MOST_IN_FLIGHT] = "most_in_flight",
    [COUNT_LIVE_MODELS] = "live_models",
    [COUNT_LIVE_REQUESTS] = "live_requests",
    [COUNT_LIVE_SURFACES] = "live_surfaces",
    [COUNT_OBJECTS] = "objects",
};

static path_buffer folder;
static record *records;

static void choose_folder(void) {
    const char *given = getenv("ANEB_STANDIN_DIR");
    const char *beside = getenv("ANEB_CACHE_DIR");
    if (!beside || !beside[0])
        beside = getenv("ANEB_SOCKET");
    if (given && given[0]) {
        snprintf(folder, sizeof folder, "%s", given);
    } else if (beside && beside[0]) {
        int length = (int)strlen(beside);
        snprintf(folder, sizeof folder, "%.*s.standin", length - (beside[length - 1] == '/'),
                 beside);
    } else {
        snprintf(folder, sizeof folder, "%s/aneb-standin-%u", P_tmpdir, getuid());
    }
}

static void open_state(void) {
    choose_folder();
    path_buffer path;
    error_info error;
    const size_t size = COUNTER_COUNT * sizeof *records;
    folder_create(folder, &error);
    int descriptor = open(path_join(path, folder, "counters"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool is_sized = descriptor >= 0 && ftruncate(descriptor, size) == 0;
    records =
        is_sized ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0) : MAP_FAILED;
    if (records == MAP_FAILED) {
        perror(path);
        abort();
    }
    close(descriptor);
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        const char *name = i < COUNT_FIRST_SURFACE ? names[i] : "surface";
        memcpy(records[i].name, name, strlen(name));
    }
}

static void require_state(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_state);
}

const char *state_path(path_buffer out, const char *name) {
    require_state();
    return path_join(out, folder, name);
}

void state_note(const char *format, ...) {
    path_buffer path;
    FILE *file = fopen(state_path(path, "notes"), "ae");
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}

int64_t counter_add(counter which, int64_t amount) {
    require_state();
    return atomic_fetch_add(&records[which].value, amount);
}

void counter_set(counter which, int64_t value) {
    require_state();
    atomic_store_explicit(&records[which].value, value, memory_order_relaxed);
}

void counter_raise_to(counter which, int64_t value) {
    require_state();
    int64_t old = records[which].value;
    while (old < value && !atomic_compare_exchange_weak(&records[which].value, &old, value))
        continue;
}

int64_t gauge_add(counter which, int64_t amount) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t sums[COUNTER_COUNT];
    pthread_mutex_lock(&lock);
    int64_t sum = sums[which] += amount;
    counter_set(which, sum);
    pthread_mutex_unlock(&lock);
    return sum;
}
