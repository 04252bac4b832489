/* Reads a program's main file, whichever of the two formats it has. */
#pragma once

#include "daemon/mil/mil.h"

typedef enum {
    SOURCE_MIL,
    SOURCE_MLMODEL
} source_format;

/* On success the caller ends *out with mil_program_free(). Weight files are not opened. Messages
 * call the file `name`. A model.mil gets its description from the file beside it, if there is one.
 */
bool source_read(const char *path, const char *name, source_format format, size_t max_operations,
                 mil_program **out, error_info *error);

/* The package's default function, else `main`, else the only one, else NULL. */
mil_function *source_default_function(const mil_program *program);
