/* The index's tables, and the way from each stored version to the next. */
#pragma once

#include "daemon/cache/database.h"

/* cache_whole_blocks(), for a column. */
#define SQL_WHOLE_BLOCKS(size) "(" size " + 4095) / 4096 * 4096"

/* Checks the database and brings it to this release's version. A newer one is left untouched. */
bool schema_prepare(database *index, error_info *error);
