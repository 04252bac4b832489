/* The index's tables, and the way from each stored version to the next. */
#pragma once

#include "daemon/cache/database.h"

/* Checks the database and brings it to this release's version. A newer one is left untouched. */
bool schema_prepare(database *index, error_info *error);
