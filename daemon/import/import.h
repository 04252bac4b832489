/* `aneb-import import`: from a program's folder to a variant's. */
#pragma once

#include "daemon/import/split/split.h"

typedef struct {
    normal_options normal;
    split_options split; /* Without a target, the variant is the plain one, for the CPU. */
    size_t max_operations;
} import_options;

/* `variant_folder` exists and is empty. After a failure it may hold part of a variant. */
bool import_variant(const char *program_folder, const char *variant_folder,
                    const import_options *options, error_info *error);
