/* Reads the description that an .mlmodelc keeps beside its MIL text. */
#pragma once

#include "daemon/mil/mil.h"

/* Adds what the file at `path` declares to a program that has been read. The program runs without
 * it, so a file that cannot be read only sets the program's `description_fault`. */
void compiled_read_description(mil_program *program, const char *path);
