#include "daemon/import/passes/naming.h"

#include <ctype.h>
#include <string.h>

#include "daemon/mil/mil.h"
#include "daemon/mil/text/lexer.h"

enum {
    LONGEST_STEM = MIL_MAX_NAME_BYTES - 64
};

/* Each name remembers the last number given after it, so that many equal names take linear time. */
const char *name_claim(name_table *taken, const char *name) {
    size_t *last_number = names_find(taken, name, strlen(name));
    const char *unique = name;
    while (last_number && names_find(taken, unique, strlen(unique)))
        unique = arena_format(taken->arena, "%s_%zu", name, ++*last_number);
    *names_slot(taken, unique) = arena_allocate(taken->arena, 1, sizeof *last_number);
    return unique;
}

const char *name_as_identifier(mil_arena *arena, const char *name) {
    if (mil_is_identifier(name) && strlen(name) <= LONGEST_STEM)
        return name;
    const char *prefix = isdigit((unsigned char)*name) ? "_" : "";
    char *identifier = arena_format(arena, "%s%.*s", prefix, LONGEST_STEM, name);
    for (char *at = identifier; *at; at++) {
        if ((unsigned char)*at > 0x7f || !isalnum((unsigned char)*at))
            *at = '_';
    }
    return identifier;
}
