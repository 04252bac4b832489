/* Takes in what `aneb doctor --ops` has left in the cache's folder. */
#pragma once

#include "daemon/cache/cache.h"

/* Results for another platform are left where they are. */
void cache_take_probe_results(cache *store, const char *platform);
