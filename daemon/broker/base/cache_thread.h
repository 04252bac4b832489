/* The one thread that touches the cache's index, so that the loop never waits for a disk. Jobs run,
 * and are then finished on the loop, in the order in which they were given. */
#pragma once

#include "daemon/cache/cache.h"

typedef void cache_work(cache *store, void *context);
typedef void job_done(void *context);

/* Takes over the open cache. */
void cache_thread_start(cache *store);

/* Finishes the jobs that are queued, and closes the cache. */
void cache_thread_stop(void);

/* `done` may be NULL. */
void cache_thread_run(cache_work *work, job_done *done, void *context);

/* The same for a job that changes the totals, which are brought up to date before `done`. */
void cache_thread_change(cache_work *work, job_done *done, void *context);

/* Calls a function of the cache with a copy of the name. */
void cache_thread_post(void (*apply)(cache *store, const char *name), const char *name);

/* Runs work that reads or writes whole files on other threads, where it holds up no job. */
void pool_run(cache_work *work, job_done *done, void *context);

/* The same for work that locks an IOSurface, and so may wait for the GPU. */
void pool_run_for_surface(cache_work *work, job_done *done, void *context);

cache_totals cache_thread_totals(void);

/* Only for cache_path() and its folder. */
const cache *cache_thread_store(void);

/* A path among the drafts that nothing else has. The cache sweeps up names that start with a hash.
 */
const char *cache_thread_draft(const char *hash, path_buffer out);
