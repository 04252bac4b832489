/* Writes the files of a service. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "proto/base/error.h"

/* A template's field, and its text with any escaping done. */
typedef struct {
    const char *name; /* Such as "@SOCKET@". */
    const char *text;
} template_field;

/* Makes or replaces the file in one step, and its folder if need be. The fields end with a NULL
 * name. */
bool service_file_write(const char *path, const char *template, const template_field *fields,
                        error_info *error);

/* A file that is not there is no error. */
bool service_file_remove(const char *path, error_info *error);

/* Writes the path of something in the user's home folder, and returns `out`. */
const char *path_in_home(char out[PATH_MAX], const char *relative);

/* A copy, for the caller to free, with each character of `special` replaced by the entry at the
 * same place in `replacements`. */
char *replace_characters(const char *text, const char *special, const char *const *replacements);
