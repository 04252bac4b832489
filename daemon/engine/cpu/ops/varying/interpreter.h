/* Runs ops whose shapes depend on values, one at a time. Each becomes a program of its own in which
 * its operands are constants, so the planner knows all that it needs, and every op works. */
#pragma once

#include "daemon/engine/cpu/kernels/kernel.h"
#include "daemon/mil/mil.h"

/* A block that refers to nothing outside it. Evals share it, and do not change it. */
typedef struct {
    int opset_version;
    mil_block
        body; /* It has no `const`: its inputs stand for those, and only strings have values. */
    size_t variable_count;
    mil_variable **variables; /* By index. */
    size_t *rooms;            /* For each output, the words that it may fill. */
} closed_block;

/* Fills the outputs' rooms, which lie end to end, each with its elements and then zeros. Fails with
 * CODE_LIMIT past the limits on memory and work, and with CODE_INVALID_ARGUMENT if an op cannot
 * take the values that it meets. */
bool interpret(const closed_block *block, const void *const *inputs, cpu_word *outputs,
               error_info *error);
