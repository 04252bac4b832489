/* What the fuzzers of the importer share. A broken promise aborts. */
#pragma once

#include "daemon/import/read/source.h"

/* Whatever a function declares must reach clients as JSON. */
void check_interface(mil_program *program);

/* A folder that is removed at exit. */
const char *scratch_folder(void);

/* Writes a file there, and returns its path, which lasts until the next call. */
const char *scratch_write(const char *name, const void *bytes, size_t size);

/* Puts the bytes through all that reads a main file. Each must succeed or give a message, and the
 * text that the importer writes must be text that it can read. */
void exercise_main_file(source_format format, const uint8_t *bytes, size_t size);
