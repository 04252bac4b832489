#include "daemon/cache/names.h"

#include <stdlib.h>

#include "daemon/os/memory.h"

void names_add(name_list *names, const char *name) {
    names->names = grow_array(names->names, names->count, sizeof *names->names);
    names->names[names->count++] = copy_string(name);
}

name_list names_from_query(database *index, sqlite3_stmt *query) {
    name_list names = {0};
    while (database_row(index, query))
        names_add(&names, database_text(query, 0));
    return names;
}

void names_free(name_list *names) {
    for (size_t i = 0; i < names->count; i++)
        free(names->names[i]);
    free(names->names);
    *names = (name_list){0};
}
