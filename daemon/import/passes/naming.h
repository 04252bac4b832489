/* Makes names unique and fit for MIL text. */
#pragma once

#include "daemon/mil/names.h"

/* The name, or if it is taken the name with a number after it. The result is then taken. */
const char *name_claim(name_table *taken, const char *name);

/* The name with '_' for what an identifier cannot hold, cut short enough to take a suffix. */
const char *name_as_identifier(mil_arena *arena, const char *name);
