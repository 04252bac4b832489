/* The constants of a flexible program, in memory. All its fits that read one share it, and the last
 * to go takes it along. */
#pragma once

#include "daemon/engine/cpu/run/loaded.h"
#include "daemon/os/table.h"

typedef struct stored_constant {
    uint64_t key;
    size_t references;
    memory_block block;
} stored_constant;

/* All zero is empty. */
typedef struct {
    table constants;
    uint64_t bytes;
} constant_store;

/* Gives a draft of one function its constants, and computes those that the store lacks. */
bool store_supply(constant_store *store, const program_draft *draft, error_info *error);

/* Also after store_supply() has failed. */
void store_take_back(constant_store *store, cpu_program *program);
