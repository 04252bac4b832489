#include "daemon/cache/cache.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/os/memory.h"

const char *cache_path(const cache *store, const char *area, const char *name, path_buffer out) {
    path_buffer parent;
    return path_join(out, path_join(parent, store->folder, area), name);
}

int64_t cache_bytes(cache *store) {
    return database_number(&store->index, "SELECT bytes FROM totals", "");
}

bool cache_count(cache *store, cache_totals *out) {
    database *index = &store->index;
    out->programs = database_number(index, "SELECT programs FROM totals", "");
    out->bytes = cache_bytes(store);
    out->quarantined = database_number(
        index,
        "SELECT count(DISTINCT substr(variant, 1, 64)) FROM verdicts WHERE state = 'quarantined'",
        "");
    out->miscomputed = database_number(
        index, "SELECT count(DISTINCT substr(variant, 1, 64)) FROM opinions WHERE wrong != ''", "");
    error_info error;
    return database_check(index, &error);
}

int64_t cache_whole_blocks(int64_t size) {
    return (size + CACHE_BLOCK_BYTES - 1) / CACHE_BLOCK_BYTES * CACHE_BLOCK_BYTES;
}

typedef struct {
    const char *folder;
    nlink_t most_names;
    int64_t bytes;
} measurement;

static int64_t measure(const char *path, nlink_t most_names);

static bool add_entry(const char *name, void *context) {
    measurement *work = context;
    path_buffer path;
    work->bytes += measure(path_join(path, work->folder, name), work->most_names);
    return true;
}

static int64_t measure(const char *path, nlink_t most_names) {
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_nlink == 0)
        return 0;
    if (!S_ISDIR(status.st_mode)) {
        bool is_counted = status.st_nlink <= most_names;
        return is_counted ? cache_whole_blocks(status.st_size) / (int64_t)status.st_nlink : 0;
    }
    measurement work = {path, most_names, (int64_t)status.st_blocks * S_BLKSIZE};
    folder_list(path, add_entry, &work);
    return work.bytes;
}

int64_t cache_measure_folder(const char *folder, nlink_t most_names) {
    char seal_path[PATH_MAX + sizeof SEAL_SUFFIX];
    snprintf(seal_path, sizeof seal_path, "%s" SEAL_SUFFIX, folder);
    return measure(folder, most_names) + measure(seal_path, 1);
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
