#include "daemon/mil/names.h"

#include <stdint.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 16
};

struct name_entry {
    const char *name;
    void *pointer;
};

/* Many are empty, so they are small and the entries lie apart. */
struct name_bucket {
    uint32_t hash;   /* Kept so that a probe seldom has to fetch the name. */
    uint32_t number; /* Of its entry, from 1; 0 if it is empty. */
};

/* FNV-1a, folded. */
static uint32_t hash_name(const char *name, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)name[i]) * UINT64_C(0x100000001b3);
    return (uint32_t)(hash ^ hash >> 32);
}

/* The bucket that leads to the name, or the empty one where it belongs. */
static struct name_bucket *probe(const name_table *table, const char *name, size_t length,
                                 uint32_t hash) {
    for (size_t i = hash;; i++) {
        struct name_bucket *bucket = &table->buckets[i & (table->capacity - 1)];
        if (!bucket->number)
            return bucket;
        if (bucket->hash != hash)
            continue;
        const char *found = table->entries[bucket->number - 1].name;
        if (strncmp(found, name, length) == 0 && !found[length])
            return bucket;
    }
}

static void grow(name_table *table) {
    name_table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    table->buckets = arena_allocate(table->arena, table->capacity, sizeof *table->buckets);
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.buckets[i].number)
            continue;
        size_t at = old.buckets[i].hash & (table->capacity - 1);
        while (table->buckets[at].number)
            at = (at + 1) & (table->capacity - 1);
        table->buckets[at] = old.buckets[i];
    }
    arena_release(table->arena, old.buckets, old.capacity * sizeof *old.buckets);
}

void *names_find(const name_table *table, const char *name, size_t length) {
    if (!table->capacity)
        return NULL;
    uint32_t number = probe(table, name, length, hash_name(name, length))->number;
    return number ? table->entries[number - 1].pointer : NULL;
}

const char *names_at(const name_table *table, size_t index) {
    return table->entries[index].name;
}

void **names_slot(name_table *table, const char *name) {
    if (4 * table->count >= 3 * table->capacity)
        grow(table);
    size_t length = strlen(name);
    uint32_t hash = hash_name(name, length);
    struct name_bucket *bucket = probe(table, name, length, hash);
    if (!bucket->number) {
        ARENA_APPEND(table->arena, table->entries, table->count, (struct name_entry){.name = name});
        *bucket = (struct name_bucket){hash, (uint32_t)table->count};
    }
    return &table->entries[bucket->number - 1].pointer;
}
