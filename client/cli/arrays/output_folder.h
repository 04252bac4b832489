/* The folder that -o names: files for the ports, inside it whatever those are called. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "client/cli/pictures/picture.h"

/* Starts zero-filled. */
typedef struct {
    const char *path;
    json_t *written; /* The inode numbers of this run's files, as keys. */
} output_folder;

/* Makes the folder and its parents, if they are missing. */
bool output_folder_open(output_folder *folder, const char *path, error_info *error);

/* Saves NAME.npy, and tells its path. An older file is replaced only by a complete one. */
bool output_folder_save(output_folder *folder, const char *name, const tensor_layout *layout,
                        const void *data, char path[PATH_MAX], error_info *error);

/* The same for NAME.png. */
bool output_folder_save_picture(output_folder *folder, const char *name, const picture *image,
                                char path[PATH_MAX], error_info *error);

void output_folder_close(output_folder *folder);
