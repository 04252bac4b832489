#include "daemon/cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "daemon/cache/recovery.h"
#include "daemon/cache/schema.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"

#define INDEX_FILE "index.sqlite"

const char *cache_path(const cache *store, const char *area, const char *name, path_buffer out) {
    path_buffer parent;
    return path_join(out, path_join(parent, store->folder, area), name);
}

static bool take_lock(cache *store, error_info *error) {
    path_buffer path;
    store->lock = open(path_join(path, store->folder, "lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock >= 0 && flock(store->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return FAIL_SYSTEM(error, "cannot lock %s", path);
    return FAIL(error, CODE_BUSY,
                "another anebd is already running on the cache %s; stop it with `aneb stop`, or "
                "give this one its own --cache-dir and --socket",
                store->folder);
}

static bool create_areas(const cache *store, error_info *error) {
    static const char *const areas[] = {CACHE_FILES, CACHE_PROGRAMS, CACHE_VARIANTS, CACHE_DRAFTS};
    path_buffer path;
    bool created = true;
    for (size_t i = 0; created && i < sizeof areas / sizeof *areas; i++)
        created = folder_create(path_join(path, store->folder, areas[i]), error);
    return created;
}

static bool open_index(cache *store, error_info *error) {
    path_buffer path;
    return database_open(path_join(path, store->folder, INDEX_FILE), &store->index, error) &&
           schema_prepare(&store->index, error) && create_areas(store, error) &&
           recovery_reconcile(store, error);
}

static bool rebuild_index(cache *store, error_info *error) {
    path_buffer path;
    path_buffer aside;
    database_close(&store->index);
    path_join(aside, store->folder, INDEX_FILE ".damaged");
    rename(path_join(path, store->folder, INDEX_FILE), aside);
    unlink(path_join(path, store->folder, INDEX_FILE "-wal"));
    unlink(path_join(path, store->folder, INDEX_FILE "-shm"));
    log_write(LOG_LEVEL_WARNING,
              "the cache's index is damaged; set it aside as %s, and rebuilding it from the stored "
              "programs",
              aside);
    return open_index(store, error);
}

bool cache_open(const char *folder, cache *out, error_info *error) {
    *out = (cache){.folder = copy_string(folder), .lock = -1};
    bool opened = folder_create(folder, error) && take_lock(out, error) &&
                  (open_index(out, error) || (out->index.is_damaged && rebuild_index(out, error)));
    if (opened)
        recovery_remove_drafts(out);
    else
        cache_close(out);
    return opened;
}

void cache_heal(cache *store) {
    error_info error;
    if (store->index.is_damaged && !rebuild_index(store, &error)) {
        log_write(LOG_LEVEL_ERROR, "cannot rebuild the index: %s; exiting", error.message);
        _exit(EXIT_FAILURE);
    }
}

void cache_close(cache *store) {
    database_close(&store->index);
    table_clear(&store->holds, free);
    table_clear(&store->evicting, NULL);
    names_free(&store->stale_rows);
    if (store->lock >= 0)
        close(store->lock);
    free(store->folder);
    *store = (cache){.lock = -1};
}

int64_t cache_bytes(cache *store) {
    return database_number(
        &store->index,
        "SELECT (SELECT total(size) FROM files) + (SELECT total(bytes) FROM variants)", "");
}

bool cache_count(cache *store, cache_totals *out) {
    database *index = &store->index;
    out->programs = database_number(index, "SELECT count(*) FROM programs", "");
    out->bytes = cache_bytes(store);
    out->quarantined = database_number(index,
                                       "SELECT count(DISTINCT program) FROM verdicts JOIN variants "
                                       "ON key = variant WHERE state = 'quarantined'",
                                       "");
    error_info error;
    return database_check(index, &error);
}

void cache_hold(cache *store, const char *name) {
    size_t *count = table_find(&store->holds, table_key(name));
    if (!count) {
        count = allocate(sizeof *count);
        table_put(&store->holds, table_key(name), count);
    }
    ++*count;
}

void cache_release(cache *store, const char *name) {
    size_t *count = table_find(&store->holds, table_key(name));
    if (--*count == 0)
        free(table_remove(&store->holds, table_key(name)));
}

bool cache_is_held(const cache *store, const char *name) {
    return table_find(&store->holds, table_key(name)) != NULL;
}

bool cache_is_evicting(const cache *store, const char *name) {
    return table_find(&store->evicting, table_key(name)) != NULL;
}
