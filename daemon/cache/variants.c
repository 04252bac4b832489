#include "daemon/cache/variants.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "daemon/cache/opinions.h"
#include "daemon/os/log.h"

#define ANE_FOLDER "ane"

static const char *const engine_folders[] = {ANE_FOLDER, "cpu"};

static bool has_entry(const char *folder, const char *name) {
    path_buffer path;
    return access(path_join(path, folder, name), F_OK) == 0;
}

/* Steps through the folders that engines compile in: the variant's own, and then its parts'. */
static bool find_compiled_folder(const char *variant_folder, size_t number, path_buffer out) {
    if (number == 0)
        return snprintf(out, PATH_MAX, "%s", variant_folder) > 0;
    snprintf(out, PATH_MAX, "%s/parts/%zu", variant_folder, number - 1);
    return access(out, F_OK) == 0;
}

static bool check_engine_seals(const char *folder, seal_depth depth, size_t *checked,
                               error_info *error) {
    for (size_t i = 0; i < sizeof engine_folders / sizeof *engine_folders; i++) {
        path_buffer compiled;
        if (!seal_check(path_join(compiled, folder, engine_folders[i]), depth, checked, error) &&
            error->code != CODE_NOT_FOUND)
            return false;
    }
    return true;
}

bool variant_check_seals(const char *folder, seal_depth depth, size_t *checked, error_info *error) {
    bool intact = seal_check(folder, depth, checked, error);
    path_buffer part;
    for (size_t i = 0; intact && find_compiled_folder(folder, i, part); i++)
        intact = check_engine_seals(part, depth, checked, error);
    return intact;
}

void variant_list_ane_folders(const char *folder, name_list *out) {
    path_buffer part;
    for (size_t i = 0; find_compiled_folder(folder, i, part); i++) {
        if (has_entry(part, ANE_FOLDER))
            names_add(out, part);
    }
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

static bool add_size(const char *path, const struct stat *status, void *total) {
    (void)path;
    *(int64_t *)total += cache_whole_blocks(status->st_size);
    return true;
}

/* Apple's compiled copy is where we may not look. It holds the weights, so it is taken to be as
 * large as the program that it was made from. */
static int64_t estimate_apples_copies(const char *folder) {
    int64_t bytes = 0;
    path_buffer part;
    for (size_t i = 0; find_compiled_folder(folder, i, part); i++) {
        path_buffer source;
        if (has_entry(part, ANE_FOLDER SEAL_SUFFIX))
            folder_walk(path_join(source, part, "program"), add_size, &bytes);
    }
    return bytes;
}

void cache_index_variant(cache *store, const char *key) {
    path_buffer folder;
    cache_path(store, CACHE_VARIANTS, key, folder);
    /* A file with three or more names is a program's own, which is counted with the files. One with
     * two is shared by the variant's two forms. */
    int64_t bytes = cache_measure_folder(folder, 2) + estimate_apples_copies(folder);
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

size_t cache_count_variants(cache *store, const char *program_id) {
    return (size_t)database_number(&store->index, "SELECT count(*) FROM variants WHERE program = ?",
                                   "t", program_id);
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

void cache_add_refusal(cache *store, const verdict_subject *subject, const char *message) {
    database_run(&store->index,
                 "INSERT OR REPLACE INTO verdicts (variant, device, platform, state, message) "
                 "SELECT key, ?, ?, 'refused', ? FROM variants WHERE key = ?",
                 "tttt", subject->device, subject->platform, message, subject->variant);
}

bool cache_add_strike(cache *store, const verdict_subject *subject, const char *reason,
                      time_limit overrun, const char *quarantine) {
    return database_number(
        &store->index,
        "INSERT INTO verdicts SELECT key, ?2, ?3, 'suspect', ?4, ?5, ?6 FROM variants WHERE key = "
        "?1 "
        "ON CONFLICT DO UPDATE SET state = 'quarantined', message = ?7, setting = coalesce(?5, "
        "setting), "
        "nanoseconds = iif(?5 IS NULL, nanoseconds, ?6) RETURNING state = 'quarantined'",
        "tttttit", subject->variant, subject->device, subject->platform, reason, overrun.setting,
        overrun.nanoseconds, quarantine);
}

void cache_drop_overruns(cache *store, time_limit present) {
    database_run(&store->index, "DELETE FROM verdicts WHERE setting = ? AND nanoseconds < ?", "ti",
                 present.setting, present.nanoseconds);
}

void cache_drop_lapsed_verdicts(cache *store, const char *device, const char *platform) {
    database_run(&store->index, "DELETE FROM verdicts WHERE device = ? AND platform != ?", "tt",
                 device, platform);
}

void cache_clear_verdicts(cache *store, const char *program_id) {
    cache_drop_wrong_opinions(store, program_id);
    database_run(
        &store->index,
        "DELETE FROM verdicts WHERE variant IN (SELECT key FROM variants WHERE program = ?)", "t",
        program_id);
}
