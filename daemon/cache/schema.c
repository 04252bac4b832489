#include "daemon/cache/schema.h"

#include <inttypes.h>

/* Entry n leads from version n to n + 1. Released entries never change: add one, and a fixture of
 * the new format under tests/system/stored. */
static const char *const migrations[] = {
    "CREATE TABLE files (hash TEXT PRIMARY KEY, size INTEGER NOT NULL, modified INTEGER NOT NULL)"
    "  WITHOUT ROWID;"
    "CREATE TABLE scans (hash TEXT NOT NULL REFERENCES files ON DELETE CASCADE,"
    "  main_name TEXT NOT NULL, importer INTEGER NOT NULL, scan BLOB NOT NULL,"
    "  PRIMARY KEY (hash, main_name, importer));"
    "CREATE TABLE programs (id TEXT PRIMARY KEY, name TEXT NOT NULL,"
    "  last_used INTEGER NOT NULL, uses INTEGER NOT NULL DEFAULT 0,"
    "  pinned INTEGER NOT NULL DEFAULT 0, evicting INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;"
    "CREATE TABLE program_files (program TEXT NOT NULL REFERENCES programs ON DELETE CASCADE,"
    "  hash TEXT NOT NULL, PRIMARY KEY (program, hash)) WITHOUT ROWID;"
    "CREATE INDEX program_files_by_hash ON program_files (hash);"
    "CREATE TABLE variants (key TEXT PRIMARY KEY, program TEXT NOT NULL, bytes INTEGER NOT NULL,"
    "  last_used INTEGER NOT NULL, evicting INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;"
    "CREATE INDEX variants_by_program ON variants (program);"
    "CREATE TABLE verdicts (variant TEXT NOT NULL REFERENCES variants ON DELETE CASCADE,"
    "  device TEXT NOT NULL, platform TEXT NOT NULL, state TEXT NOT NULL, message TEXT NOT NULL,"
    "  PRIMARY KEY (variant, device, platform));"
    "CREATE TABLE apps (name TEXT PRIMARY KEY, priority INTEGER NOT NULL, weight INTEGER NOT NULL);"
    "PRAGMA user_version = 1;",

    "CREATE TABLE op_verdicts (platform TEXT NOT NULL, kind TEXT NOT NULL, program TEXT NOT NULL,"
    "  verdict TEXT NOT NULL, PRIMARY KEY (platform, kind, program)) WITHOUT ROWID;"
    "PRAGMA user_version = 2;",
};

static const int64_t current_version = sizeof migrations / sizeof *migrations;

bool schema_prepare(database *index, error_info *error) {
    int64_t version = database_number(index, "PRAGMA user_version", "");
    if (version > current_version || version < 0) {
        return FAIL(error, CODE_UNSUPPORTED,
                    "%s has format %" PRId64
                    ", from a newer aneb, and this one reads up to %" PRId64
                    "; upgrade, or use another --cache-dir",
                    sqlite3_db_filename(index->connection, "main"), version, current_version);
    }
    database_script(index, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                           "PRAGMA foreign_keys = ON; PRAGMA cache_size = -512;"
                           "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 1048576;"
                           "PRAGMA wal_autocheckpoint = 256;");
    int64_t faults = database_number(
        index, "SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'", "");
    index->is_damaged |= faults > 0;
    if (faults > 0)
        return FAIL(error, CODE_IO, "the cache's index is damaged");
    database_begin(index);
    for (; version < current_version; version++)
        database_script(index, migrations[version]);
    return database_commit(index, error);
}
