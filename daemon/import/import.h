/* `aneb-import import`: from a program's folder to a variant's. */
#pragma once

#include "daemon/import/passes/normalise.h"

/* `variant_folder` exists and is empty. After a failure it may hold part of a variant. */
bool import_variant(const char *program_folder, const char *variant_folder,
                    const normal_options *options, size_t max_operations, error_info *error);
