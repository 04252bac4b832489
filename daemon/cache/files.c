#include "daemon/cache/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/import/interface.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "proto/system/modified.h"

static void delete_file(cache *store, const char *hash) {
    path_buffer path;
    unlink(cache_path(store, CACHE_FILES, hash, path));
    database_run(&store->index, "DELETE FROM files WHERE hash = ?", "t", hash);
}

static bool find_file(cache *store, const char *hash, sealed_file *out) {
    sqlite3_stmt *row =
        database_query(&store->index, "SELECT size, modified FROM files WHERE hash = ?", "t", hash);
    if (!database_row(&store->index, row))
        return false;
    snprintf(out->hash, sizeof out->hash, "%s", hash);
    out->size = (uint64_t)sqlite3_column_int64(row, 0);
    out->modified = sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    return true;
}

bool cache_has_file(cache *store, const char *hash, seal_depth depth) {
    sealed_file file;
    if (!find_file(store, hash, &file))
        return false;
    int64_t stored_date = file.modified;
    path_buffer path;
    error_info error;
    if (!seal_check_file(cache_path(store, CACHE_FILES, hash, path), &file, depth, &error)) {
        if (seal_went_unchecked(&error)) {
            store->index.failure = error; /* So that the caller's next check reports it. */
            return false;
        }
        log_write(LOG_LEVEL_WARNING, "discarding a cached file: %s", error.message);
        delete_file(store, hash);
        return false;
    }
    if (file.modified != stored_date)
        database_run(&store->index, "UPDATE files SET modified = ? WHERE hash = ?", "it",
                     file.modified, hash);
    return true;
}

bool cache_has_file_of_size(cache *store, uint64_t size) {
    return database_number(&store->index, "SELECT EXISTS (SELECT 1 FROM files WHERE size = ?)", "i",
                           (int64_t)size);
}

static bool store_file(cache *store, const char *draft, const char *hash, error_info *error) {
    path_buffer path;
    struct stat status;
    if (rename(draft, cache_path(store, CACHE_FILES, hash, path)) != 0 || stat(path, &status) != 0)
        return FAIL_SYSTEM(error, "cannot store %s", path);
    database_run(&store->index, "INSERT OR REPLACE INTO files VALUES (?, ?, ?)", "tii", hash,
                 (int64_t)status.st_size, modified_time(&status));
    if (database_check(&store->index, error))
        return true;
    unlink(path);
    return false;
}

bool cache_add_file(cache *store, const char *draft, const char *hash, error_info *error) {
    bool is_known = cache_has_file(store, hash, SEAL_BY_DATE);
    bool stored =
        database_check(&store->index, error) && (is_known || store_file(store, draft, hash, error));
    unlink(draft);
    if (stored)
        cache_hold(store, hash);
    return stored;
}

void cache_drop_file_if_unused(cache *store, const char *hash) {
    const char *is_unused = "SELECT NOT EXISTS (SELECT 1 FROM program_files WHERE hash = ?)";
    if (!cache_is_held(store, hash) && database_number(&store->index, is_unused, "t", hash))
        delete_file(store, hash);
}

void cache_release_file(cache *store, const char *hash) {
    cache_release(store, hash);
    cache_drop_file_if_unused(store, hash);
}

Aneb__Scan *cache_find_scan(cache *store, const sealed_file *main_file) {
    sqlite3_stmt *row = database_query(
        &store->index, "SELECT scan FROM scans WHERE hash = ? AND main_name = ? AND importer = ?",
        "tti", main_file->hash, main_file->path, (int64_t)SCAN_VERSION);
    if (!database_row(&store->index, row))
        return NULL;
    const uint8_t *bytes = sqlite3_column_blob(row, 0);
    Aneb__Scan *scan =
        bytes ? aneb__scan__unpack(NULL, (size_t)sqlite3_column_bytes(row, 0), bytes) : NULL;
    sqlite3_reset(row);
    if (!scan || scan->signature)
        return scan;
    aneb__scan__free_unpacked(scan, NULL);
    return NULL;
}

bool cache_add_scan(cache *store, const sealed_file *main_file, const Aneb__Scan *scan,
                    error_info *error) {
    uint8_t *bytes = allocate(aneb__scan__get_packed_size(scan));
    size_t size = aneb__scan__pack(scan, bytes);
    database_run(&store->index, "INSERT OR REPLACE INTO scans VALUES (?, ?, ?, ?)", "ttib",
                 main_file->hash, main_file->path, (int64_t)SCAN_VERSION, bytes, size);
    free(bytes);
    return database_check(&store->index, error);
}
