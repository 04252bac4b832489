/* A seal records the files of a folder that must not change, so that damage is noticed before they
 * are used. It is the file FOLDER.seal beside the folder, with a line for each file:
 *
 *   SHA256 SIZE MODIFIED_NANOSECONDS PATH
 *
 * It is written last, so a folder with a seal is whole. This is a stored format. */
#pragma once

#include "daemon/os/files.h"
#include "proto/base/sha256.h"

#define SEAL_SUFFIX ".seal"

typedef struct {
    char *path;
    char hash[SHA256_TEXT_SIZE];
    uint64_t size;
    int64_t modified;
} sealed_file;

typedef struct {
    sealed_file *files;
    size_t count;
} seal;

/* Appends a file, with a copy of its path. */
sealed_file *seal_add(seal *record, const char *path, const char *hash, uint64_t size);

/* Records each file's present date, makes sure that a power cut cannot change it unnoticed, and
 * writes the seal. */
bool seal_write(const char *folder, seal *record, error_info *error);

/* Hashes everything in the folder, and writes the seal. */
bool seal_create(const char *folder, error_info *error);

/* The same, but a hard link to an unchanged file of the sealed folder `origin` keeps its hash. */
bool seal_create_from(const char *folder, const char *origin, error_info *error);

/* CODE_NOT_FOUND if the folder has none. */
bool seal_read(const char *folder, seal *out, error_info *error);

typedef enum {
    SEAL_BY_DATE,
    SEAL_BY_HASH
} seal_depth;

/* A small file is hashed at either depth. So is one with another date, since copying a cache
 * changes dates alone. Its new date goes into `file`. */
bool seal_check_file(const char *path, sealed_file *file, seal_depth depth, error_info *error);

/* Compares the files with the seal, always by size. Adds their number to *checked, if given. */
bool seal_check(const char *folder, seal_depth depth, size_t *checked, error_info *error);

/* Whether a read or a check failed for want of memory or descriptors, which says nothing of the
 * files. Nothing may be discarded for that. */
static inline bool seal_went_unchecked(const error_info *error) {
    return error->code == CODE_NO_MEMORY || error->code == CODE_LIMIT;
}

/* Removes the seal, then the folder. */
void seal_remove_folder(const char *folder);

void seal_free(seal *record);
