/* What this machine's Neural Engine has shown about ops, which outranks the planner's table. It
 * lapses with the platform: the chip and the OS build. */
#pragma once

#include "daemon/cache/cache.h"

typedef struct {
    /* An op's name, or a name, a colon and a hash of the op's types and parameters. */
    const char *kind;
    const char *program; /* The id of the only program that it holds for, or "" for all. */
    const char *verdict; /* "yes", "no" or "rough", which is to run and give wrong numbers. */
} op_verdict;

void cache_set_op_verdict(cache *store, const char *platform, const op_verdict *found);

/* Appends "KIND=VERDICT" for each verdict that holds for the program, in the order of the kinds.
 * It first takes in any new results of `aneb doctor --ops`, so call it outside a transaction. */
void cache_list_op_verdicts(cache *store, const char *platform, const char *program_id,
                            name_list *out);

/* Forgets what holds for that program alone, and the verdicts on single forms of ops. */
void cache_clear_op_verdicts(cache *store, const char *program_id);
