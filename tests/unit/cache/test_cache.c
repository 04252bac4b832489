/* What the cache costs: the index's work as it grows, and waits for the disk. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/cache/eviction.h"
#include "daemon/cache/opening.h"
#include "tests/unit/unit.h"

static char folder[] = "/tmp/aneb-cache-XXXXXX";

static void make_folder(void) {
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

static void remove_folder(void) {
    remove_tree(folder);
}

static void add_rows(cache *store, int count) {
    database *index = &store->index;
    database_begin(index);
    for (int i = 0; i < count; i++) {
        char id[SHA256_TEXT_SIZE];
        snprintf(id, sizeof id, "%064x", (unsigned)i);
        database_run(index, "INSERT OR REPLACE INTO files VALUES (?, 100, 0)", "t", id);
        database_run(index,
                     "INSERT OR IGNORE INTO programs (id, name, last_used) VALUES (?, '', ?)", "ti",
                     id, (int64_t)i);
        database_run(index, "INSERT OR IGNORE INTO program_files VALUES (?1, ?1)", "t", id);
        database_run(index, "INSERT OR IGNORE INTO variants VALUES (?1 || '-0', ?1, 8192, 0, 0)",
                     "t", id);
    }
    error_info error;
    ck_assert_msg(database_commit(index, &error), "%s", error.message);
}

static int count_step(void *steps) {
    ++*(int *)steps;
    return 0;
}

/* The steps of SQLite's machine for what follows each load into a full cache. */
static int steps_to_evict_one(cache *store, int count) {
    add_rows(store, count);
    int steps = 0;
    for (int round = 0; round < 2; round++) { /* The first looks for leftovers. */
        steps = 0;
        sqlite3_progress_handler(store->index.connection, 1, count_step, &steps);
        eviction work;
        error_info error;
        cache_begin_eviction(store, &(cache_budget){UINT64_MAX, (uint64_t)--count, 0}, &work);
        ck_assert(cache_finish_eviction(store, &work, &error));
        ck_assert_uint_eq(work.programs.count, 1);
        eviction_free(&work);
    }
    sqlite3_progress_handler(store->index.connection, 0, NULL, NULL);
    cache_totals totals;
    ck_assert(cache_count(store, &totals));
    ck_assert_int_eq(totals.programs, count);
    ck_assert_int_eq(totals.bytes, (int64_t)count * (4096 + 8192));
    return steps;
}

START_TEST(the_work_after_a_load_does_not_grow_with_the_cache) {
    cache store;
    error_info error;
    ck_assert_msg(cache_open(folder, &store, &error), "%s", error.message);
    int few = steps_to_evict_one(&store, 200);
    int many = steps_to_evict_one(&store, 2000);
    ck_assert_int_gt(few, 0);
    ck_assert_int_le(many, few);
    cache_close(&store);
}

static ino_t synced_before_seal;
static path_buffer seal_path;

/* Takes the place of the system's, for the code under test. */
int fsync(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) == 0 && access(seal_path, F_OK) != 0)
        synced_before_seal = status.st_ino;
    return 0;
}

START_TEST(a_large_file_is_on_the_disk_before_its_seal_is) {
    static const char weights[1 << 20];
    path_buffer inner;
    path_buffer path;
    error_info error;
    path_join(seal_path, folder, "inner.seal");
    ck_assert(folder_create(path_join(inner, folder, "inner"), &error));
    ck_assert(file_write(path_join(path, inner, "weights"), weights, sizeof weights, &error));
    ck_assert(seal_create(inner, &error));
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    ck_assert_uint_eq(synced_before_seal, status.st_ino);
}

void unit_add_tests(TCase *tests) {
    tcase_add_unchecked_fixture(tests, make_folder, remove_folder);
    tcase_add_test(tests, the_work_after_a_load_does_not_grow_with_the_cache);
    tcase_add_test(tests, a_large_file_is_on_the_disk_before_its_seal_is);
}
