/* The compile cache: a folder of immutable files, and an SQLite index of them. All calls block, and
 * belong on one thread. docs/cache.md describes the stored format.
 *
 * The folders are the truth. Each is whole once it has its seal, and its row is written after that
 * and deleted after it has gone, so the index can always be brought up to date from the disk. */
#pragma once

#include "daemon/cache/database.h"
#include "daemon/cache/names.h"
#include "daemon/os/seal.h"
#include "daemon/os/table.h"

/* A variant's key is its program's id, a dash, and a hash of how it was imported. */
enum {
    CACHE_OPTIONS_DIGITS = 16,
    CACHE_KEY_SIZE = SHA256_TEXT_SIZE + 1 + CACHE_OPTIONS_DIGITS
};

#define CACHE_FILES "files"
#define CACHE_PROGRAMS "programs"
#define CACHE_VARIANTS "variants"
#define CACHE_DRAFTS "drafts"   /* Uploads and imports under way; emptied at start-up. */
#define CACHE_SCRATCH "scratch" /* The engines' own. */

typedef struct {
    char *folder;
    int lock;
    database index;
    table holds;          /* How many users each file, program and variant has now. */
    table evicting;       /* Programs and variants that are on their way out. */
    name_list stale_rows; /* Those whose folders have gone, but whose rows could not be deleted. */
} cache;

typedef struct {
    int64_t programs;
    int64_t bytes;
    int64_t quarantined;
} cache_totals;

/* Takes the folder's lock, or fails with CODE_BUSY; then migrates, repairs or rebuilds the index.
 */
bool cache_open(const char *folder, cache *out, error_info *error);
void cache_close(cache *store);

/* Sets the index aside and rebuilds it, if a statement has found it damaged. */
void cache_heal(cache *store);

/* Writes "<cache>/<area>/<name>" and returns it. Safe on any thread. */
const char *cache_path(const cache *store, const char *area, const char *name, path_buffer out);

/* A file that programs share counts once. A failure is left for database_check(). */
int64_t cache_bytes(cache *store);

bool cache_count(cache *store, cache_totals *out);

/* What is held is not evicted. `name` is a file's hash, a program's id or a variant's key. */
void cache_hold(cache *store, const char *name);
void cache_release(cache *store, const char *name);
bool cache_is_held(const cache *store, const char *name);
bool cache_is_evicting(const cache *store, const char *name);
