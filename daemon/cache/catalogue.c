#include "daemon/cache/catalogue.h"

#include <stdio.h>
#include <string.h>

#include "daemon/cache/programs.h"
#include "daemon/cache/schema.h"
#include "daemon/cache/variants.h"
#include "daemon/os/json.h"

static json_t *list_verdicts(database *index, const char *id) {
    json_t *verdicts = json_array();
    sqlite3_stmt *row =
        database_query(index,
                       "SELECT device, state, message FROM verdicts JOIN variants "
                       "ON key = variant WHERE program = ?1 "
                       "UNION ALL SELECT 'ane', 'wrong_numbers', wrong FROM opinions JOIN variants "
                       "ON key = variant WHERE program = ?1 AND wrong != ''",
                       "t", id);
    while (database_row(index, row)) {
        json_array_append_new(verdicts, json_pack("{ss ss so}", "device", database_text(row, 0),
                                                  "state", database_text(row, 1), "message",
                                                  json_text(database_text(row, 2))));
    }
    return verdicts;
}

static json_t *describe_program(cache *store, sqlite3_stmt *row) {
    const char *id = database_text(row, 0);
    json_t *program = json_object();
    json_put(program, "id", json_text(id));
    json_put(program, "name", json_text(database_text(row, 1)));
    json_put(program, "bytes", json_integer(sqlite3_column_int64(row, 2)));
    json_put(program, "uses", json_integer(sqlite3_column_int64(row, 3)));
    json_put(program, "last_used", json_integer(sqlite3_column_int64(row, 4)));
    json_put(program, "pinned", json_boolean(sqlite3_column_int(row, 5)));
    json_put(program, "in_use", json_boolean(cache_is_held(store, id)));
    json_put(program, "variants", json_integer(sqlite3_column_int64(row, 6)));
    json_put(program, "verdicts", list_verdicts(&store->index, id));
    return program;
}

static json_t *unless_failed(cache *store, json_t *answer, error_info *error) {
    if (database_check(&store->index, error))
        return answer;
    json_decref(answer);
    return NULL;
}

json_t *cache_list(cache *store, error_info *error) {
    json_t *programs = json_array();
    sqlite3_stmt *row =
        database_query(&store->index,
                       "SELECT id, name, bytes + (SELECT total(" SQL_WHOLE_BLOCKS(
                           "size") ") FROM program_files JOIN files "
                                   "USING (hash) WHERE program = id) + (SELECT total(bytes) FROM "
                                   "variants WHERE program = id), uses, last_used, "
                                   "pinned, (SELECT count(*) FROM variants WHERE program = id) "
                                   "FROM programs ORDER BY last_used DESC, id",
                       "");
    while (database_row(&store->index, row))
        json_array_append_new(programs, describe_program(store, row));
    json_int_t bytes = cache_bytes(store);
    json_t *answer = json_pack("{so sI}", "programs", programs, "bytes", bytes);
    return unless_failed(store, answer, error);
}

void cache_set_pinned(cache *store, const char *id, bool pinned) {
    database_run(&store->index, "UPDATE programs SET pinned = ? WHERE id = ?", "it",
                 (int64_t)pinned, id);
}

void cache_begin_verify(cache *store, verification *out) {
    database *index = &store->index;
    *out = (verification){0};
    out->programs = names_from_query(index, database_query(index, "SELECT id FROM programs", ""));
    out->variants = names_from_query(index, database_query(index, "SELECT key FROM variants", ""));
}

typedef bool checker(const char *folder, seal_depth depth, size_t *checked, error_info *error);

static void hash_area(const cache *store, const char *area, const name_list *names, checker *check,
                      verification *work) {
    for (size_t i = 0; i < names->count; i++) {
        path_buffer folder;
        error_info error;
        if (check(cache_path(store, area, names->names[i], folder), SEAL_BY_HASH, &work->files,
                  &error))
            continue;
        if (seal_went_unchecked(&error)) {
            work->failure = error;
        } else {
            names_add(&work->damage, names->names[i]);
            names_add(&work->damage, error.message);
        }
    }
}

void cache_hash_everything(const cache *store, verification *work) {
    hash_area(store, CACHE_PROGRAMS, &work->programs, seal_check, work);
    hash_area(store, CACHE_VARIANTS, &work->variants, variant_check_seals, work);
}

/* Gives one finding a program: a damaged weight file is also found through its variants. */
static void discard(cache *store, const char *name, const char *message, json_t *findings) {
    char id[SHA256_TEXT_SIZE];
    snprintf(id, sizeof id, "%s", name);
    database *index = &store->index;
    name_list title = names_from_query(
        index, database_query(index, "SELECT name FROM programs WHERE id = ?", "t", id));
    if (title.count > 0) {
        json_array_append_new(findings,
                              json_pack("{ss so so}", "id", id, "name", json_text(title.names[0]),
                                        "message", json_text(message)));
    }
    names_free(&title);
    if (strcmp(name, id) == 0)
        cache_discard_damaged_program(store, id, SEAL_BY_HASH);
    else
        cache_delete_variant(store, name);
}

json_t *cache_finish_verify(cache *store, verification *work, error_info *error) {
    json_t *findings = json_array();
    for (size_t i = 0; i < work->damage.count; i += 2)
        discard(store, work->damage.names[i], work->damage.names[i + 1], findings);
    names_free(&work->programs);
    names_free(&work->variants);
    names_free(&work->damage);
    if (work->failure.code != CODE_OK)
        store->index.failure = work->failure;
    json_t *answer = json_pack("{sI so}", "files", (json_int_t)work->files, "damaged", findings);
    return unless_failed(store, answer, error);
}
