/* A small float16 program for each op that has been probed on real chips, in alphabetical order.
 * An op whose forms may fare differently has several, one after the other. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name; /* Of the op. */
    /* Declarations. One whose name has `fixed_` in front becomes a weight. The next letter says
     * what values it gets: u from -1 to 1, p positive, n whole numbers, any other from -4 to 4. */
    const char *inputs;
    const char *body; /* Statements. Those results are outputs whose names start with y. */
    const char *form; /* How it differs from the op's other probes, or NULL. */
} probe;

extern const probe probes[];
extern const size_t probe_count;
