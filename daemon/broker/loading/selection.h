/* Which variant of a program a load wants. Requests that mean the same get the same key: a shape
 * that an input has anyway is left out, and so is all that only a split depends on from the CPU's.
 */
#pragma once

#include "daemon/cache/names.h"
#include "daemon/cache/programs.h"

typedef struct {
    char *function;    /* NULL: the variant's first. */
    name_list options; /* For aneb-import, whatever the device. */

    bool is_flexible; /* The variant that keeps its `?`, which is the CPU's. */

    /* For a split; see split_options in the importer. */
    bool halves;
    bool is_whole;
    name_list verdicts;
    name_list trial_kinds;
} selection;

/* Free it whatever happens. */
bool selection_make(const Aneb__Signature *signature, const Aneb__Load *request, selection *out,
                    error_info *error);
/* The function that a load names, or NULL. */
const Aneb__Function *selection_find_function(const Aneb__Signature *signature, const char *asked,
                                              error_info *error);
selection selection_copy(const selection *choice);
void selection_free(selection *choice);

/* All of aneb-import's options: for a split, or with a NULL target for the plain variant. */
name_list selection_options(const selection *choice, const char *target);

void selection_key(const char *program_id, const selection *choice, const char *target,
                   char key[CACHE_KEY_SIZE]);
