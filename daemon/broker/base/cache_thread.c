#include "daemon/broker/base/cache_thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/broker/base/broker.h"
#include "daemon/cache/opening.h"
#include "daemon/cache/recovery.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "daemon/os/process.h"

typedef struct {
    list_link link;
    cache_work *work;
    job_done *done;
    void *context;
    bool heals;
    bool recounts;
    cache_totals totals;
} job;

static cache store;
static cache_totals totals;
static uv_async_t finished_signal;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static list queued;
static list finished;

/* libuv's own pool aborts if it cannot start a thread. */
typedef struct {
    pthread_cond_t changed;
    list queued;
    size_t unfinished;
    size_t threads;
    size_t most_threads;
} thread_pool;

/* Enough for uploads to go on while every importer's result and the whole cache are being hashed.
 */
static thread_pool for_files = {.changed = PTHREAD_COND_INITIALIZER, .most_threads = 6};
/* A session waits for one surface at a time, so this many can without holding up another. */
static thread_pool for_surfaces = {.changed = PTHREAD_COND_INITIALIZER, .most_threads = 64};

static void perform(job *next) {
    if (next->heals)
        cache_heal(&store);
    recovery_delete_stale_rows(&store);
    next->work(&store, next->context);
    error_info error;
    if (!database_check(&store.index, &error) && store.index.outage.code == CODE_OK)
        log_write(LOG_LEVEL_WARNING, "%s", error.message);
    next->recounts = next->recounts && cache_count(&store, &next->totals);
}

static void *run_jobs(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!queued.first)
            pthread_cond_wait(&changed, &lock);
        job *next = list_item(queued.first);
        pthread_mutex_unlock(&lock);
        perform(next);
        pthread_mutex_lock(&lock);
        list_append(&finished, &next->link, next);
        pthread_cond_broadcast(&changed);
        uv_async_send(&finished_signal);
    }
    return unused;
}

static void finish(job *past) {
    if (past->recounts)
        totals = past->totals;
    if (past->done)
        past->done(past->context);
    free(past);
}

static void on_finished(uv_async_t *signal) {
    (void)signal;
    pthread_mutex_lock(&lock);
    for (size_t count = finished.count; count > 0; count--) {
        job *past = list_take(&finished);
        pthread_mutex_unlock(&lock);
        finish(past);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

void cache_thread_start(cache *opened) {
    store = *opened;
    cache_count(&store, &totals);
    uv_async_init(broker.loop, &finished_signal, on_finished);
    thread_start(run_jobs, NULL);
}

void cache_thread_stop(void) {
    pthread_mutex_lock(&lock);
    while (queued.first)
        pthread_cond_wait(&changed, &lock);
    database_close(&store.index); /* The pool may still read the rest; the lock goes with us. */
    pthread_mutex_unlock(&lock);
}

static void enqueue(job description) {
    job *next = copy_bytes(&description, sizeof description);
    pthread_mutex_lock(&lock);
    list_append(&queued, &next->link, next);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void cache_thread_run(cache_work *work, job_done *done, void *context) {
    enqueue((job){.work = work, .done = done, .context = context, .heals = true});
}

void cache_thread_change(cache_work *work, job_done *done, void *context) {
    enqueue((job){.work = work, .done = done, .context = context, .heals = true, .recounts = true});
}

typedef struct {
    void (*apply)(cache *store, const char *name);
    char *name;
} posted_call;

static void apply_posted(cache *opened, void *context) {
    posted_call *posted = context;
    posted->apply(opened, posted->name);
    free(posted->name);
    free(posted);
}

void cache_thread_post(void (*apply)(cache *store, const char *name), const char *name) {
    posted_call posted = {apply, copy_string(name)};
    enqueue((job){.work = apply_posted, .context = copy_bytes(&posted, sizeof posted)});
}

static void *run_pool_jobs(void *argument) {
    thread_pool *pool = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!pool->queued.first)
            pthread_cond_wait(&pool->changed, &lock);
        job *next = list_take(&pool->queued);
        pthread_mutex_unlock(&lock);
        next->work(&store, next->context);
        pthread_mutex_lock(&lock);
        pool->unfinished--;
        list_append(&finished, &next->link, next);
        uv_async_send(&finished_signal);
    }
    return NULL;
}

static void add_to_pool(thread_pool *pool, cache_work *work, job_done *done, void *context) {
    job *next = allocate(sizeof *next);
    *next = (job){.work = work, .done = done, .context = context};
    pthread_mutex_lock(&lock);
    list_append(&pool->queued, &next->link, next);
    if (++pool->unfinished > pool->threads && pool->threads < pool->most_threads) {
        pool->threads++;
        thread_start(run_pool_jobs, pool);
    }
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&lock);
}

void pool_run(cache_work *work, job_done *done, void *context) {
    add_to_pool(&for_files, work, done, context);
}

void pool_run_for_surface(cache_work *work, job_done *done, void *context) {
    add_to_pool(&for_surfaces, work, done, context);
}

cache_totals cache_thread_totals(void) {
    return totals;
}

const cache *cache_thread_store(void) {
    return &store;
}

const char *cache_thread_draft(const char *hash, path_buffer out) {
    static uint64_t drafts;
    char name[CACHE_KEY_SIZE + 48];
    /* The importer of a broker that was killed just as it started one may still be writing. */
    snprintf(name, sizeof name, "%s.%d.%" PRIu64, hash, (int)getpid(), ++drafts);
    return cache_path(&store, CACHE_DRAFTS, name, out);
}
