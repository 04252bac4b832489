/* Which variant of a program a Load asks for. Requests that mean the same get the same key: a shape
 * that an input has anyway is left out. */
#pragma once

#include "daemon/cache/names.h"
#include "daemon/cache/programs.h"

typedef struct {
    const char *function; /* Points into the program's signature. */
    name_list options;    /* For aneb-import. */
    char key[CACHE_KEY_SIZE];
} selection;

/* Free the options whatever happens. */
bool selection_make(const resolution *program, const Aneb__Load *request, selection *out,
                    error_info *error);
