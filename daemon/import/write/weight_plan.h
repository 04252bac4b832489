/* The weight files of a normalised program. All are on spec, and named weights/weightN.bin. */
#pragma once

#include "daemon/import/passes/normalise.h"

typedef struct {
    const char *path;
    const mil_weight_file *source; /* NULL for constants that were inline. */
    bool is_rewritten;             /* Else it is the source, unchanged. */
    bool is_absent;                /* Some of it is not at hand, so it is not written. */
    size_t value_count;
    mil_value **values; /* One for each record that is used, in the order that they are written. */
    uint64_t size;      /* Of a rewritten file. */
} planned_file;

typedef struct {
    size_t file_count;
    planned_file **files;
    uint64_t weight_bytes; /* Of all numeric constants, with shared records counted once. */
} weight_plan;

/* Points every value in the functions of `text` that is to lie in a file at its place there, large
 * inline ones included. Nothing is written. Apple's in-memory route wants one file at most. */
bool weights_plan(normal_program *normal, const mil_program *text, bool wants_one_file,
                  weight_plan *out, error_info *error);

/* Makes the files under `folder`. Unchanged ones are hard links to those under `source_folder`. */
bool weights_write(const weight_plan *plan, const char *source_folder, const char *folder,
                   error_info *error);
