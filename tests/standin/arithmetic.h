/* What the Neural Engine would compute, done by the cpu engine. */
#pragma once

#include "tests/standin/ports.h"

typedef struct arithmetic arithmetic;

/* Takes a compiled copy's folder, which may be deleted afterwards. NULL if that fails. */
arithmetic *arithmetic_load(const char *folder);
void arithmetic_free(arithmetic *loaded);

/* `memory` has, for each side, one address a port, NULL if dropped. One call runs at a time. */
bool arithmetic_run(arithmetic *loaded, const procedure *target, void **memory[SIDE_COUNT]);
