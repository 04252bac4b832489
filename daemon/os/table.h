/* A hash table from 64-bit keys to pointers that are not NULL. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct table_entry *entries;
    size_t capacity;
    size_t count;
} table;

/* NULL if the key is absent. */
void *table_find(const table *items, uint64_t key);

/* Adds or replaces. */
void table_put(table *items, uint64_t key, void *value);

/* Returns what was there, or NULL. */
void *table_remove(table *items, uint64_t key);

/* Empties the table, calling `release`, if given, on each value. */
void table_clear(table *items, void (*release)(void *value));

/* A key for a name that is itself a hash, or is otherwise not chosen to collide. */
uint64_t table_key(const char *name);
