#include "daemon/os/table.h"

#include <stdlib.h>

#include "daemon/os/memory.h"

typedef struct table_entry {
    uint64_t key;
    void *value;
} table_entry;

static size_t home_of(const table *items, uint64_t key) {
    return (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32) & (items->capacity - 1);
}

/* The entry that holds the key, or the free one where it would go. */
static table_entry *probe(const table *items, uint64_t key) {
    size_t index = home_of(items, key);
    while (items->entries[index].value && items->entries[index].key != key)
        index = (index + 1) & (items->capacity - 1);
    return &items->entries[index];
}

static void grow(table *items) {
    table old = *items;
    items->capacity = old.capacity ? 2 * old.capacity : 8;
    items->entries = allocate_array(items->capacity, sizeof *items->entries);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].value)
            *probe(items, old.entries[i].key) = old.entries[i];
    }
    free(old.entries);
}

void *table_find(const table *items, uint64_t key) {
    return items->count ? probe(items, key)->value : NULL;
}

void table_put(table *items, uint64_t key, void *value) {
    if (2 * (items->count + 1) > items->capacity)
        grow(items);
    table_entry *entry = probe(items, key);
    items->count += entry->value == NULL;
    *entry = (table_entry){key, value};
}

/* Entries after a gap move back into it unless that would put them before their home. */
static void close_gap(table *items, size_t gap) {
    size_t mask = items->capacity - 1;
    for (size_t index = (gap + 1) & mask; items->entries[index].value; index = (index + 1) & mask) {
        size_t home = home_of(items, items->entries[index].key);
        if (((index - home) & mask) >= ((index - gap) & mask)) {
            items->entries[gap] = items->entries[index];
            gap = index;
        }
    }
    items->entries[gap].value = NULL;
}

void *table_remove(table *items, uint64_t key) {
    void *value = table_find(items, key);
    if (value) {
        close_gap(items, (size_t)(probe(items, key) - items->entries));
        items->count--;
    }
    return value;
}

void table_clear(table *items, void (*release)(void *value)) {
    table old = *items;
    *items = (table){0};
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].value && release)
            release(old.entries[i].value);
    }
    free(old.entries);
}

uint64_t table_key(const char *name) {
    uint64_t key = 0xcbf29ce484222325U; /* FNV-1a */
    for (; *name; name++)
        key = (key ^ (unsigned char)*name) * 0x100000001b3U;
    return key;
}
