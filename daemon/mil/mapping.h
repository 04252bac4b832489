/* Files that are mapped for as long as a program lives. */
#pragma once

#include "daemon/mil/mil.h"

typedef struct mil_mapping {
    const uint8_t *bytes; /* Never NULL. */
    size_t size;
    struct mil_mapping *previous;
} mil_mapping;

/* Maps a regular file read-only. Messages call it `name`. */
bool mil_map_file(mil_program *program, const char *path, const char *name, const mil_mapping **out,
                  error_info *error);

/* Lets the pages that were read leave this process's memory. They come back if read again. */
void mil_mapping_release(const mil_mapping *mapping);

void mil_unmap_files(mil_program *program);
