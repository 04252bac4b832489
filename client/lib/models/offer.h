/* The files that a job tells the daemon about: hashed and uploaded a block at a time, so that
 * memory stays flat and the caller keeps control.
 *
 * Each is hashed once at most. A hash may come from the memo. Otherwise a large file is offered
 * without one: if it is new, the daemon hashes its upload and tells the result, and if it may not
 * be, the daemon asks for it to be offered again, which means with its hash. */
#pragma once

#include "client/lib/session/client.h"
#include "client/lib/sources/source.h"
#include "proto/base/sha256.h"

enum {
    OFFER_WINDOW = 4 /* Chunks on their way: enough to keep both sides busy. */
};

typedef struct {
    aneb_client *client;
    const aneb_source *source;
    aneb_progress *progress;
    Aneb__File **files;
    size_t count;
    json_t *index; /* From a path to its place in `files`. */
    uint64_t total_bytes;
    size_t hashed_count; /* Those before this place need nothing more before the next request. */

    Aneb__File **uploads; /* Those of `files` that the daemon lacks. */
    size_t upload_count;
    size_t uploaded_count;
    pending_call chunks[OFFER_WINDOW];
    Aneb__File *chunk_ends[OFFER_WINDOW]; /* For a last chunk, its file; otherwise NULL. */
    size_t sent_chunks;
    size_t answered_chunks;

    bool is_open; /* The rest is about the file being hashed or uploaded. */
    source_file file;
    uint64_t offset;
    sha256_state hash;
    uint8_t *buffer;
} offer;

/* Adds files, which must then be hashed. */
bool offer_add(offer *files, char *const *paths, size_t count, error_info *error);

static inline bool offer_is_hashed(const offer *files) {
    return files->hashed_count == files->count;
}

/* Hashes one block. */
bool offer_hash(offer *files, error_info *error);

/* Chooses the files to upload. */
bool offer_choose_uploads(offer *files, char *const *paths, size_t count, error_info *error);

static inline bool offer_is_uploaded(const offer *files) {
    return files->uploaded_count == files->upload_count &&
           files->answered_chunks == files->sent_chunks;
}

/* Whether offer_upload() has anything to do, as against waiting for the daemon. */
bool offer_can_upload(const offer *files);

/* Takes one reply, or else sends one chunk. */
bool offer_upload(offer *files, error_info *error);

/* May be called again. */
void offer_free(offer *files);
