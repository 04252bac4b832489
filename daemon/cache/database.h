/* SQLite, with failures that stick: after one, statements do nothing until database_check() or
 * database_commit() reports it. So a run of statements needs one test, at its end.
 *
 * `types` has a letter for each parameter: t for text, i for an int64_t, b for a pointer followed
 * by a size_t. Values are always bound, never pasted into the SQL. That must be a literal:
 * each statement is prepared once, and found again by its address. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "daemon/os/table.h"
#include "proto/base/error.h"

typedef struct {
    sqlite3 *connection;
    table statements;
    error_info failure; /* CODE_OK while there is none. */
    error_info outage;  /* Unless CODE_OK, every statement fails with this. */
    bool has_failed;    /* At any time. */
    bool is_damaged;
} database;

bool database_open(const char *path, database *out, error_info *error);
void database_close(database *index);

/* Runs statements that have no parameters. */
void database_script(database *index, const char *sql);

void database_run(database *index, const char *sql, const char *types, ...);

/* The first column of the first row, or 0. */
int64_t database_number(database *index, const char *sql, const char *types, ...);

/* Step with database_row(), which finishes the statement after its last row. To stop earlier, call
 * sqlite3_reset(). */
sqlite3_stmt *database_query(database *index, const char *sql, const char *types, ...);
bool database_row(database *index, sqlite3_stmt *statement);

/* Never NULL. */
const char *database_text(sqlite3_stmt *statement, int column);

/* Whether all has gone well since the last check. */
bool database_check(database *index, error_info *error);

/* The same for a transaction, which is rolled back if not. */
void database_begin(database *index);
bool database_commit(database *index, error_info *error);
