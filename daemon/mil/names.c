#include "daemon/mil/names.h"

#include <stdint.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 16
};

struct name_entry {
    const char *name;
    void *pointer;
    uint32_t hash; /* Kept so that a probe seldom has to fetch the name. */
};

/* FNV-1a, folded. */
static uint32_t hash_name(const char *name, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)name[i]) * UINT64_C(0x100000001b3);
    return (uint32_t)(hash ^ hash >> 32);
}

/* The name's entry, or the empty one where it belongs. */
static struct name_entry *probe(const name_table *table, const char *name, size_t length,
                                uint32_t hash) {
    for (size_t i = hash;; i++) {
        struct name_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->name)
            return entry;
        if (entry->hash == hash && strncmp(entry->name, name, length) == 0 && !entry->name[length])
            return entry;
    }
}

static void grow(name_table *table) {
    name_table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    table->entries = arena_allocate(table->arena, table->capacity, sizeof *table->entries);
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.entries[i].name)
            continue;
        size_t at = old.entries[i].hash & (table->capacity - 1);
        while (table->entries[at].name)
            at = (at + 1) & (table->capacity - 1);
        table->entries[at] = old.entries[i];
    }
}

void *names_find(const name_table *table, const char *name, size_t length) {
    return table->capacity ? probe(table, name, length, hash_name(name, length))->pointer : NULL;
}

void **names_slot(name_table *table, const char *name) {
    if (4 * table->count >= 3 * table->capacity)
        grow(table);
    size_t length = strlen(name);
    uint32_t hash = hash_name(name, length);
    struct name_entry *entry = probe(table, name, length, hash);
    if (!entry->name) {
        *entry = (struct name_entry){.name = name, .hash = hash};
        table->count++;
    }
    return &entry->pointer;
}
