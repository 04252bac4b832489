/* Reads the weight files ("blob files") that a program refers to. */
#pragma once

#include "daemon/mil/mil.h"

/* Maps the files under `folder` read-only, for the program's life, and sets the `data` of every
 * value in them, after checking its record's type and range. No weight is read. */
bool mil_weights_map(mil_program *program, const char *folder, error_info *error);
