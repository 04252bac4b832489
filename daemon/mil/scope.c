#include "daemon/mil/scope.h"

struct scope_entry {
    mil_variable *variable;
    size_t depth;
    struct scope_entry *hidden;
    struct scope_entry *earlier;
};

bool scope_define(mil_scope *scope, mil_variable *variable) {
    scope->names.arena = &scope->arena;
    void **slot = names_slot(&scope->names, variable->name);
    struct scope_entry *hidden = *slot;
    if (hidden && hidden->depth == scope->depth)
        return false;
    struct scope_entry *entry = arena_allocate(&scope->arena, 1, sizeof *entry);
    *entry = (struct scope_entry){variable, scope->depth, hidden, scope->latest};
    scope->latest = entry;
    *slot = entry;
    return true;
}

mil_variable *scope_find(const mil_scope *scope, const char *name, size_t length) {
    const struct scope_entry *entry = names_find(&scope->names, name, length);
    return entry ? entry->variable : NULL;
}

bool scope_enter(mil_scope *scope) {
    return ++scope->depth <= MIL_MAX_NESTING;
}

void scope_leave(mil_scope *scope) {
    for (; scope->latest && scope->latest->depth == scope->depth;
         scope->latest = scope->latest->earlier)
        *names_slot(&scope->names, scope->latest->variable->name) = scope->latest->hidden;
    scope->depth--;
}

void scope_clear(mil_scope *scope) {
    arena_free(&scope->arena);
    *scope = (mil_scope){0};
}
