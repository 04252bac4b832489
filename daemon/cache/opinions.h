/* What came of repeating the ANE's evals on the CPU: one opinion for each function of a variant. It
 * lapses with the platform, and goes with the variant. */
#pragma once

#include "daemon/cache/cache.h"

typedef struct {
    const char *variant;
    const char *function;
    const char *platform;
} opinion_subject;

typedef struct {
    bool is_known;
    char wrong[ERROR_MESSAGE_SIZE]; /* What is wrong with the numbers, or "". */
} stored_opinion;

void cache_find_opinion(cache *store, const opinion_subject *subject, stored_opinion *out);

void cache_set_opinion(cache *store, const opinion_subject *subject, const char *wrong);

/* Forgets that numbers were wrong, for a variant's key or for all of a program's id. */
void cache_drop_wrong_opinions(cache *store, const char *key_or_id);

void cache_drop_lapsed_opinions(cache *store, const char *platform);
