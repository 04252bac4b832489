/* Reads MIL text, in either dialect. */
#pragma once

#include "daemon/mil/mil.h"

/* On success the caller owns *out and ends it with mil_program_free(). Messages call the file by
 * the last part of its path. Weight files are not opened: see weights.h. `max_operations` counts
 * those of all functions; 0 means no limit. */
bool mil_parse_file(const char *path, size_t max_operations, mil_program **out, error_info *error);

/* The same from memory, which must outlive the program. Messages call it "model.mil". */
bool mil_parse_text(const char *text, size_t size, size_t max_operations, mil_program **out,
                    error_info *error);

/* The same into a program from mil_program_new(), which the caller frees whatever happens. */
bool mil_parse_into(mil_program *program, const char *text, size_t size, size_t max_operations,
                    error_info *error);
