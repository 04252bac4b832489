/* Files by their content's hash, and what the importer's scan found in those that are main files.
 */
#pragma once

#include "daemon/cache/cache.h"
#include "import.pb-c.h"

/* Whether the file is stored and intact. One that is not intact is removed. */
bool cache_has_file(cache *store, const char *hash, seal_depth depth);

/* If not, a file of that size is new, whatever its hash. */
bool cache_has_file_of_size(cache *store, uint64_t size);

/* Moves a draft, whose hash has been checked, into the store, and holds it. */
bool cache_add_file(cache *store, const char *draft, const char *hash, error_info *error);

/* Deletes the file unless it is held or a program has it. */
void cache_drop_file_if_unused(cache *store, const char *hash);

/* Ends a hold, and then does the same. */
void cache_release_file(cache *store, const char *hash);

/* The caller frees it. NULL if this version of the importer has not scanned the file. */
Aneb__Scan *cache_find_scan(cache *store, const sealed_file *main_file);
bool cache_add_scan(cache *store, const sealed_file *main_file, const Aneb__Scan *scan,
                    error_info *error);
