/* The variables that are visible while a function is read. A block sees the names around it and
 * may hide them; its own go when it ends. */
#pragma once

#include "daemon/mil/mil.h"
#include "daemon/mil/names.h"

/* All zero is the empty scope of a function's body. */
typedef struct {
    mil_arena arena;
    name_table names;
    struct scope_entry *latest;
    size_t depth;
} mil_scope;

/* False if the innermost block has defined the name already. */
bool scope_define(mil_scope *scope, mil_variable *variable);

mil_variable *scope_find(const mil_scope *scope, const char *name, size_t length);

/* False if that would pass MIL_MAX_NESTING. */
bool scope_enter(mil_scope *scope);
void scope_leave(mil_scope *scope);

/* Frees its memory and leaves it empty. */
void scope_clear(mil_scope *scope);
