/* The weight files of a normalised program. All are on spec, and named weights/weightN.bin. */
#pragma once

#include "daemon/import/passes/normalise.h"

typedef struct {
    const char *path;
    const mil_weight_file *source; /* NULL for constants that were inline. */
    bool is_rewritten;             /* Else it is the source, unchanged. */
    size_t value_count;
    mil_value **values; /* One for each record that is used, in the order that they are written. */
    uint64_t size;      /* Of a rewritten file. */
} planned_file;

typedef struct {
    size_t file_count;
    planned_file **files;
    uint64_t weight_bytes; /* Of all numeric constants, with shared records counted once. */
} weight_plan;

/* Points every value that is to lie in a file at its place there, large inline ones included, and
 * warns of the files that must be rewritten. Nothing is written. */
bool weights_plan(normal_program *normal, weight_plan *out, error_info *error);

/* Makes the files under `folder`. Unchanged ones are hard links to those under `source_folder`. */
bool weights_write(const weight_plan *plan, const char *source_folder, const char *folder,
                   error_info *error);

/* Makes hard links under `folder` to what weights_write() made under `written_folder`. */
bool weights_link(const weight_plan *plan, const char *written_folder, const char *folder,
                  error_info *error);
