#include "daemon/cache/database.h"

#include <stdarg.h>

#include "daemon/os/memory.h"

enum {
    BUSY_MILLISECONDS = 2000
};

static bool succeeded(database *index, int result) {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    /* Our statements are right, so a plain error means that a table is not as we left it. */
    index->is_damaged |=
        result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
    index->has_failed = true;
    const char *cure =
        result == SQLITE_FULL ? "; free some disk space, or run `aneb cache prune`" : "";
    error_set(&index->failure, result == SQLITE_NOMEM ? CODE_NO_MEMORY : CODE_IO,
              "the cache's index failed: %s%s", sqlite3_errmsg(index->connection), cure);
    return false;
}

bool database_open(const char *path, database *out, error_info *error) {
    *out = (database){0};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (succeeded(out, sqlite3_open_v2(path, &out->connection, flags, NULL)))
        sqlite3_busy_timeout(out->connection, BUSY_MILLISECONDS);
    return database_check(out, error);
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

void database_close(database *index) {
    table_clear(&index->statements, finalize);
    sqlite3_close(index->connection);
    index->connection = NULL;
}

static bool is_usable(database *index) {
    if (index->outage.code != CODE_OK)
        index->failure = index->outage;
    return index->failure.code == CODE_OK;
}

void database_script(database *index, const char *sql) {
    if (is_usable(index))
        succeeded(index, sqlite3_exec(index->connection, sql, NULL, NULL, NULL));
}

static int bind_value(sqlite3_stmt *statement, int position, char type, va_list *values) {
    if (type == 'i')
        return sqlite3_bind_int64(statement, position, va_arg(*values, int64_t));
    const char *bytes = va_arg(*values, const char *);
    if (type == 't')
        return sqlite3_bind_text(statement, position, bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, position, bytes, va_arg(*values, size_t), SQLITE_STATIC);
}

static sqlite3_stmt *find_statement(database *index, const char *sql) {
    sqlite3_stmt *statement = table_find(&index->statements, (uintptr_t)sql);
    if (!statement &&
        succeeded(index, sqlite3_prepare_v2(index->connection, sql, -1, &statement, NULL)))
        table_put(&index->statements, (uintptr_t)sql, statement);
    return statement;
}

static sqlite3_stmt *prepare(database *index, const char *sql, const char *types, va_list *values) {
    sqlite3_stmt *statement = is_usable(index) ? find_statement(index, sql) : NULL;
    bool ready = statement != NULL;
    for (int i = 0; ready && types[i]; i++)
        ready = succeeded(index, bind_value(statement, i + 1, types[i], values));
    return ready ? statement : NULL;
}

sqlite3_stmt *database_query(database *index, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = prepare(index, sql, types, &values);
    va_end(values);
    return statement;
}

bool database_row(database *index, sqlite3_stmt *statement) {
    if (!statement)
        return false;
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return true;
    succeeded(index, result);
    sqlite3_reset(statement);
    return false;
}

static int64_t first_number(database *index, sqlite3_stmt *statement) {
    if (!database_row(index, statement))
        return 0;
    int64_t number = sqlite3_column_int64(statement, 0);
    succeeded(index, sqlite3_reset(statement)); /* Which commits a write that returns rows. */
    return number;
}

void database_run(database *index, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    first_number(index, prepare(index, sql, types, &values));
    va_end(values);
}

int64_t database_number(database *index, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    int64_t number = first_number(index, prepare(index, sql, types, &values));
    va_end(values);
    return number;
}

const char *database_text(sqlite3_stmt *statement, int column) {
    const char *text = (const char *)sqlite3_column_text(statement, column);
    /* For a column that is not NULL, this means that SQLite ran out of memory. */
    return sqlite3_column_type(statement, column) == SQLITE_NULL ? ""
                                                                 : require_memory((void *)text);
}

bool database_check(database *index, error_info *error) {
    if (index->failure.code == CODE_OK)
        return true;
    *error = index->failure;
    index->failure.code = CODE_OK;
    return false;
}

void database_begin(database *index) {
    database_script(index, "BEGIN IMMEDIATE");
}

bool database_commit(database *index, error_info *error) {
    database_script(index, "COMMIT");
    if (database_check(index, error))
        return true;
    if (index->connection && !sqlite3_get_autocommit(index->connection))
        sqlite3_exec(index->connection, "ROLLBACK", NULL, NULL, NULL);
    return false;
}
