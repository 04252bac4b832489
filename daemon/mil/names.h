/* A hash table from names to pointers, in an arena. */
#pragma once

#include "daemon/mil/arena.h"

/* Set `arena` and leave the rest zero. */
typedef struct {
    mil_arena *arena;
    struct name_bucket *buckets;
    size_t capacity;
    struct name_entry *entries;
    size_t count;
} name_table;

/* What is stored under the name, or NULL. The name need not end in a NUL. */
void *names_find(const name_table *table, const char *name, size_t length);

/* Names keep the order that they came in. `index` is below the table's count. */
const char *names_at(const name_table *table, size_t index);

/* Where the name's pointer is kept, until the next call. It holds NULL if the name is new, and the
 * table then keeps `name` without copying it. */
void **names_slot(name_table *table, const char *name);
