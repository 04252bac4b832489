/* A model's files, read the same way from disk and from memory. */
#pragma once

#include <jansson.h>

#include "client/lib/sources/locate.h"

/* One file, open. On disk it has a descriptor; in memory that is -1. */
typedef struct {
    int descriptor;
    const uint8_t *data;
    uint64_t size;
} source_file;

struct aneb_source {
    char *program_id;        /* Of a cached program, which has no files. */
    model_location location; /* The folder is empty for a source in memory. */
    source_file *supplied;   /* The files in memory. */
    size_t supplied_count;
    json_t *supplied_index; /* From a path to its place in `supplied`. */
};

/* What an offer calls the main file. */
const char *source_main_file(const aneb_source *source);

/* Whether it is a compiled model with a DESCRIPTION_FILE, which the daemon never asks for. */
bool source_has_description(const aneb_source *source);

/* `path` is as in an offer. */
bool source_file_open(const aneb_source *source, const char *path, source_file *out,
                      error_info *error);

/* Points to `length` bytes from `offset`, which it may have read into `buffer`. NULL on failure. */
const uint8_t *source_file_read(const source_file *file, uint64_t offset, size_t length,
                                uint8_t *buffer, error_info *error);

void source_file_close(source_file *file);

/* Puts the user's own path in place of the main file's name at the start of a daemon's message. */
void source_rename_in(const aneb_source *source, error_info *error);
