/* Reads the protobuf of an .mlpackage. */
#pragma once

#include "daemon/mil/mapping.h"

/* Fills a program from mil_program_new(), which the caller frees whatever happens. */
bool package_read(mil_program *program, const mil_mapping *file, size_t max_operations,
                  error_info *error);
