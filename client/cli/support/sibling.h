/* Finds the programs that are installed beside `aneb`, wherever that folder has been moved. */
#pragma once

#include <limits.h>

#include "proto/base/error.h"

/* The absolute path of, say, "anebd" or "aneb-import". Fails if it cannot be run. */
bool sibling_find(const char *name, char path[PATH_MAX], error_info *error);
