/* Eviction, in two halves: between them, the caller has the engines purge the variants. One
 * eviction is under way at a time. */
#pragma once

#include "daemon/cache/cache.h"
#include "daemon/cache/names.h"

typedef struct {
    uint64_t bytes;
    uint64_t programs;
    uint64_t free_disk_bytes;
} cache_budget;

typedef struct {
    name_list programs;
    name_list variants;
    int64_t freed_bytes;
} eviction;

/* Marks what must go to keep the budget, and anything left of an eviction that was cut short.
 * Programs that were never reused go first, then the least recently used, then idle variants of
 * programs that must stay. What is pinned or held stays, even over the budget. */
void cache_begin_eviction(cache *store, const cache_budget *budget, eviction *out);

/* Marks one program, pinned or not. CODE_BUSY if it is held. */
bool cache_begin_removal(cache *store, const char *id_or_prefix, eviction *out, error_info *error);

/* Deletes what was marked, and sets freed_bytes. */
bool cache_finish_eviction(cache *store, eviction *work, error_info *error);

void eviction_free(eviction *work);

/* Has the next eviction take the variant, whatever the budget, once nothing holds it. */
void cache_expire_variant(cache *store, const char *key);
