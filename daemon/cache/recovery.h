/* Start-up after anything: a kill at any moment, files deleted by hand, or no index at all. */
#pragma once

#include "daemon/cache/cache.h"

/* Indexes each sealed folder that has no row, and deletes rows without folders, folders without
 * seals, and files that no program has. */
bool recovery_reconcile(cache *store, error_info *error);

void recovery_remove_drafts(cache *store);

/* Tries again to delete rows whose folders have gone, which would otherwise look like damage. */
void recovery_delete_stale_rows(cache *store);
