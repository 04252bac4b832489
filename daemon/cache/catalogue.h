/* The cache as an operator sees it: listing, pinning and verifying. The JSON is in docs/json.md. */
#pragma once

#include <jansson.h>

#include "daemon/cache/cache.h"
#include "daemon/cache/names.h"

json_t *cache_list(cache *store, error_info *error);

void cache_set_pinned(cache *store, const char *id, bool pinned);

typedef struct {
    name_list programs;
    name_list variants;
    /* The findings: each name that is damaged, followed by how. */
    name_list damage;
    size_t files;
    error_info failure; /* Why something could not be checked; CODE_OK if all was. */
} verification;

/* Three steps, with no eviction between them. The second reads every byte but not the index, so it
 * can run on another thread while loads go on. The third discards what is damaged. */
void cache_begin_verify(cache *store, verification *out);
void cache_hash_everything(const cache *store, verification *work);
json_t *cache_finish_verify(cache *store, verification *work, error_info *error);
