/* Blocking work on files and folders. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "proto/base/error.h"

typedef char path_buffer[PATH_MAX];

/* Writes "folder/name" and returns it. A path too long to hold becomes "", which names nothing. */
const char *path_join(path_buffer out, const char *folder, const char *name);

/* Reads a whole file into memory that the caller frees. A NUL follows its `size` bytes. */
bool file_read(const char *path, char **bytes, size_t *size, error_info *error);

/* Makes or replaces a file. */
bool file_write(const char *path, const void *bytes, size_t size, error_info *error);

/* Writes all of it, or leaves the cause in errno. */
bool file_write_all(int descriptor, const void *bytes, size_t size);

/* Makes a folder and its missing parents, for this user alone. */
bool folder_create(const char *path, error_info *error);

/* Makes the folder that `path` will be in. */
bool folder_create_parent(const char *path, error_info *error);

/* Calls `visit` for each name in a folder, until it returns false. A missing folder is empty. */
bool folder_list(const char *folder, bool (*visit)(const char *name, void *context), void *context);

/* The same for each regular file at any depth; `path` is relative to `folder`. */
typedef bool folder_visitor(const char *path, const struct stat *status, void *context);
bool folder_walk(const char *folder, folder_visitor *visit, void *context);

/* Removes a file, or a folder with all in it, as far as it can. Links are not followed. */
void remove_tree(const char *path);
