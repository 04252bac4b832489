/* Makes folders, with their missing parents. */
#pragma once

#include <sys/types.h>

#include "proto/base/error.h"

/* Also checks that it can be written in. `mode` is for the folders that are new. */
bool folder_make(const char *path, mode_t mode, error_info *error);

/* The same, but it fails if anything is in the folder already. */
bool folder_make_empty(const char *path, error_info *error);

/* Makes the folder that an absolute path will be in, for this user alone. */
bool folder_make_parent(const char *path, error_info *error);
