/* The broker's side of second opinions: which evals get one, and what becomes of the answer. The
 * worker forms them; see daemon/engine/opinion. */
#pragma once

#include "daemon/broker/workers/placement.h"
#include "daemon/cache/opinions.h"

/* Adds what a loaded model is known to get wrong, which the cache may have failed to store. */
void opinions_recall(const char *key, size_t function, stored_opinion *stored);

/* A load has found `stored` in the cache. Has the function's next real eval checked if none has
 * been, or with `recheck`, if the last was wrong. */
void opinions_follow(placement *subject, size_t function, const stored_opinion *stored,
                     bool recheck);

void opinions_take(device *unit, const Aneb__Opinion *report);

/* Forgets, in memory, that a program's numbers were wrong. Its next evals are checked again. */
void opinions_forgive(const char *program_id);
