/* Packs parts into as few programs as Apple's limits allow, since each is a compile and a slot. */
#pragma once

#include "daemon/import/split/split.h"
#include "import.pb-c.h"

typedef struct {
    bool on_ane;
    size_t count;
    const port_list **functions;

    /* In all its functions. */
    size_t inputs;
    size_t outputs;
    size_t operations;
    uint64_t weight_bytes;
} part_program;

/* All zero is empty. */
typedef struct {
    size_t count;
    part_program *programs;
} program_list;

/* Sets the program and the function in `described`. CODE_REFUSED if there is no room anywhere. */
bool programs_add(mil_arena *arena, program_list *list, const split_part *part,
                  Aneb__VariantPart *described, error_info *error);
