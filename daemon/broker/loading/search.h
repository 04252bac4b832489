/* Finds the op for which Apple refused a split, since its compiler never says; or the op that made
 * its numbers wrong, in which case a trial is also run, and fails by its numbers.
 *
 * A trial is a load of a small program with one op of each of some kinds. The first trials find a
 * kind that compiles, which shows that the compiler is sound; the rest halve the suspects. The
 * worker paces them, as it does any app's compiles after a few have failed. */
#pragma once

#include "daemon/broker/loading/load.h"
#include "daemon/cache/variants.h"

/* With a culprit, the verdict on it is in the cache. */
typedef void search_done(void *context, bool has_culprit);

/* Starts the search for what refused the load's variant, unless it is under way. `done` may be
 * NULL. If nobody waits when a culprit is found, the new split is compiled ahead of the next load.
 * Returns false, and never calls `done`, if there is nothing to search. */
bool search_join(const load *refused, const Aneb__VariantDescription *split, search_done *done,
                 void *context);

/* Whether an earlier search found no op to blame. For the cache's thread. */
bool search_has_failed(cache *store, const verdict_subject *refused);
