/* Writes a variant's folder; daemon/engine/variant.h has its layout. */
#pragma once

#include "daemon/import/split/split.h"
#include "import.pb-c.h"

/* `source_folder` has the program's weight files. `folder` exists and is empty. */
bool variant_write_plain(normal_program *normal, const char *source_folder, const char *folder,
                         error_info *error);
bool variant_write_split(const split_plan *plan, const char *source_folder, const char *folder,
                         error_info *error);

/* For `aneb check --emit`: a folder such as 02-ane for each part of one function, each a model. */
bool variant_write_parts(const split_plan *plan, const split_function *function,
                         const char *source_folder, const char *folder, error_info *error);
