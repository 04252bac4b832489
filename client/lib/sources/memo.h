/* Remembers files' hashes, so that loading a model by its path again does not read all of it.
 *
 * The memo is a file beside the socket, which this user's processes share without locks. It is a
 * table with a slot for each inode, give or take collisions. A slot holds a hash, and a second hash
 * over that and the file's stamp, so a stale, torn or foreign slot is simply a miss. */
#pragma once

#include "client/lib/sources/source.h"
#include "proto/base/sha256.h"

/* What tells a file's present content from any that it had before. */
typedef struct {
    uint64_t inode;
    int64_t
        settles_at; /* On clock_now(). Until then, a change could leave the dates as they are. */
    uint8_t digest[SHA256_BYTES];
} file_stamp;

/* False for a file that is in memory, or too small to be worth remembering. */
bool memo_stamp(const source_file *file, file_stamp *out);

bool memo_recall(const char *socket, const file_stamp *stamp, uint8_t out[SHA256_BYTES]);

/* The file must have been read wholly after `settles_at`. Nothing is kept if it has changed since
 * it was stamped, or if the memo cannot be written. */
void memo_keep(const char *socket, const source_file *file, const file_stamp *stamp,
               const uint8_t hash[SHA256_BYTES]);

void memo_forget(const char *socket, const file_stamp *stamp);
