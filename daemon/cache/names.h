/* Lists of ids, keys and hashes, read out of the index before it is changed. */
#pragma once

#include <stddef.h>

#include "daemon/cache/database.h"

typedef struct {
    char **names;
    size_t count;
} name_list;

void names_add(name_list *names, const char *name);

/* The first column of every row. */
name_list names_from_query(database *index, sqlite3_stmt *query);

void names_free(name_list *names);
