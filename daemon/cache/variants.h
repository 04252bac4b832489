/* Variants, and the devices' verdicts on them. */
#pragma once

#include "daemon/cache/cache.h"

/* Sets *found if the variant is stored and intact, and holds the key either way, so that an import
 * is safe as soon as it arrives. What is damaged is discarded, and *was_damaged says so. Fails with
 * CODE_AGAIN while the variant is being evicted. */
bool cache_find_variant(cache *store, const char *key, bool *found, bool *was_damaged,
                        error_info *error);

/* Moves a sealed draft into place. */
bool cache_add_variant(cache *store, const char *key, const char *draft, error_info *error);

/* Writes or updates the row for a sealed folder, with its present size. */
void cache_index_variant(cache *store, const char *key);

/* Counts a load of the variant and of its program. */
void cache_note_use(cache *store, const char *key);

size_t cache_count_variants(cache *store, const char *program_id);

void cache_delete_variant(cache *store, const char *key);

/* Checks the importer's files and those that engines have compiled. */
bool variant_check_seals(const char *folder, seal_depth depth, size_t *checked, error_info *error);

/* Appends the folders, its own or its parts', for which the ANE keeps something outside the cache.
 */
void variant_list_ane_folders(const char *folder, name_list *out);

/* What a verdict is about. It lapses when the platform changes. */
typedef struct {
    const char *variant;
    const char *device;
    const char *platform; /* Chip and OS build. */
} verdict_subject;

/* Fails with the remembered refusal or quarantine, if there is one. */
bool cache_check_verdict(cache *store, const verdict_subject *subject, error_info *error);

void cache_add_refusal(cache *store, const verdict_subject *subject, const char *message);

typedef struct {
    const char *setting; /* Such as "eval-timeout"; NULL for none. */
    int64_t nanoseconds;
} time_limit;

/* Records a crash or a hang, and returns whether it was the second. If so, the variant is in
 * quarantine, and `quarantine` is what loads will be told. */
bool cache_add_strike(cache *store, const verdict_subject *subject, const char *reason,
                      time_limit overrun, const char *quarantine);

/* Forgets the verdicts that came of overrunning this limit when it was shorter. */
void cache_drop_overruns(cache *store, time_limit present);

/* Forgets what the device said on any other platform. */
void cache_drop_lapsed_verdicts(cache *store, const char *device, const char *platform);

void cache_clear_verdicts(cache *store, const char *program_id);
