#include "daemon/cache/variants.h"

#include <stdio.h>
#include <time.h>

#include "daemon/os/log.h"

static const char *const engine_folders[] = {"ane", "cpu"};

bool variant_check_seals(const char *folder, seal_depth depth, size_t *checked, error_info *error) {
    bool intact = seal_check(folder, depth, checked, error);
    for (size_t i = 0; intact && i < sizeof engine_folders / sizeof *engine_folders; i++) {
        path_buffer compiled;
        intact =
            seal_check(path_join(compiled, folder, engine_folders[i]), depth, checked, error) ||
            error->code == CODE_NOT_FOUND;
    }
    return intact;
}

bool cache_find_variant(cache *store, const char *key, bool *found, bool *was_damaged,
                        error_info *error) {
    if (cache_is_evicting(store, key))
        return FAIL(error, CODE_AGAIN, "the variant is being evicted");
    path_buffer folder;
    cache_path(store, CACHE_VARIANTS, key, folder);
    *found = database_number(&store->index, "SELECT 1 FROM variants WHERE key = ?", "t", key);
    *was_damaged = *found && !variant_check_seals(folder, SEAL_BY_DATE, NULL, error);
    if (*was_damaged && seal_went_unchecked(error)) {
        *was_damaged = false;
        return false;
    }
    if (*was_damaged) {
        /* The row stays, with its verdicts, for the import that follows. */
        log_write(LOG_LEVEL_WARNING, "importing a damaged variant again: %s", error->message);
        seal_remove_folder(folder);
        *found = false;
    }
    if (!database_check(&store->index, error))
        return false;
    cache_hold(store, key);
    return true;
}

/* A file with three or more names is a program's own, which is counted with the files. One with two
 * is shared by the variant's two forms. */
static bool add_size(const char *path, const struct stat *status, void *total) {
    (void)path;
    if (status->st_nlink == 1 || status->st_nlink == 2)
        *(int64_t *)total += status->st_size / (int64_t)status->st_nlink;
    return true;
}

void cache_index_variant(cache *store, const char *key) {
    path_buffer folder;
    int64_t bytes = 0;
    folder_walk(cache_path(store, CACHE_VARIANTS, key, folder), add_size, &bytes);
    database_run(&store->index,
                 "INSERT INTO variants (key, program, bytes, last_used) VALUES (?1, substr(?1, 1, "
                 "64), ?2, ?3) "
                 "ON CONFLICT (key) DO UPDATE SET bytes = ?2",
                 "tii", key, bytes, (int64_t)time(NULL));
}

static bool move_sealed(const char *from, const char *to) {
    char old_seal[PATH_MAX + sizeof SEAL_SUFFIX];
    char new_seal[PATH_MAX + sizeof SEAL_SUFFIX];
    snprintf(old_seal, sizeof old_seal, "%s" SEAL_SUFFIX, from);
    snprintf(new_seal, sizeof new_seal, "%s" SEAL_SUFFIX, to);
    return rename(from, to) == 0 && rename(old_seal, new_seal) == 0;
}

bool cache_add_variant(cache *store, const char *key, const char *draft, error_info *error) {
    path_buffer folder;
    seal_remove_folder(cache_path(store, CACHE_VARIANTS, key, folder));
    bool added = move_sealed(draft, folder) || FAIL_SYSTEM(error, "cannot store %s", folder);
    if (added) {
        cache_index_variant(store, key);
        added = database_check(&store->index, error);
    }
    if (!added)
        seal_remove_folder(folder);
    return added;
}

void cache_note_use(cache *store, const char *key) {
    int64_t now = time(NULL);
    database_run(&store->index, "UPDATE variants SET last_used = ? WHERE key = ?", "it", now, key);
    database_run(&store->index,
                 "UPDATE programs SET last_used = ?, uses = uses + 1 WHERE id = substr(?, 1, 64)",
                 "it", now, key);
}

void cache_delete_variant(cache *store, const char *key) {
    path_buffer folder;
    seal_remove_folder(cache_path(store, CACHE_VARIANTS, key, folder));
    database_run(&store->index, "DELETE FROM variants WHERE key = ?", "t", key);
    if (store->index.failure.code != CODE_OK)
        names_add(&store->stale_rows, key);
}

bool cache_check_verdict(cache *store, const verdict_subject *subject, error_info *error) {
    sqlite3_stmt *row =
        database_query(&store->index,
                       "SELECT state = 'refused', message FROM verdicts WHERE variant = ? AND "
                       "device = ? AND platform = ? AND state != 'suspect'",
                       "ttt", subject->variant, subject->device, subject->platform);
    if (!database_row(&store->index, row))
        return database_check(&store->index, error);
    error_set(error, sqlite3_column_int(row, 0) ? CODE_REFUSED : CODE_QUARANTINED, "%s",
              database_text(row, 1));
    sqlite3_reset(row);
    return false;
}

static void set_verdict(cache *store, const verdict_subject *subject, const char *state,
                        const char *message) {
    database_run(
        &store->index,
        "INSERT OR REPLACE INTO verdicts SELECT key, ?, ?, ?, ? FROM variants WHERE key = ?",
        "ttttt", subject->device, subject->platform, state, message, subject->variant);
}

void cache_add_refusal(cache *store, const verdict_subject *subject, const char *message) {
    set_verdict(store, subject, "refused", message);
}

bool cache_add_strike(cache *store, const verdict_subject *subject, const char *reason,
                      const char *quarantine) {
    bool is_second = database_number(
        &store->index, "SELECT 1 FROM verdicts WHERE variant = ? AND device = ? AND platform = ?",
        "ttt", subject->variant, subject->device, subject->platform);
    set_verdict(store, subject, is_second ? "quarantined" : "suspect",
                is_second ? quarantine : reason);
    return is_second;
}

void cache_drop_lapsed_verdicts(cache *store, const char *device, const char *platform) {
    database_run(&store->index, "DELETE FROM verdicts WHERE device = ? AND platform != ?", "tt",
                 device, platform);
}

void cache_clear_verdicts(cache *store, const char *program_id) {
    database_run(
        &store->index,
        "DELETE FROM verdicts WHERE variant IN (SELECT key FROM variants WHERE program = ?)", "t",
        program_id);
}
