/* Several maps run as one step, a block at a time, so that what passes between them stays in the
 * first-level cache. A chain's slots hold the current block of each input, then of each link. */
#pragma once

#include "daemon/engine/cpu/kernels/view.h"

enum {
    CHAIN_BLOCK = 512, /* Elements in one task. */
    CHAIN_MAX_LINKS = 24,
    CHAIN_MAX_INPUTS = CHAIN_MAX_LINKS * MAP_MAX_INPUTS
};

typedef struct {
    const cpu_view *view; /* Collapsed. NULL if the input is read as it lies. */
    size_t element_size;  /* That of a word, except at ports. */
} chain_input;

typedef struct {
    map_kernel *map;
    uint8_t operands[MAP_MAX_INPUTS]; /* Slots. */
} chain_link;

typedef struct {
    size_t count; /* Elements of the output, which the last link writes. */
    size_t element_size;
    size_t input_count;
    const chain_input *inputs;
    size_t link_count;
    const chain_link *links;
} cpu_chain;

size_t chain_scratch_bytes(const cpu_chain *chain);

/* The output may be an input that has no view. */
void chain_run(const kernel_call *call);
