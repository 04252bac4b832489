#include "client/lib/models/offer.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/boundary.h"

enum {
    BLOCK_BYTES = 256 << 10
};

/* One allocation holds a File and all that it points to. */
typedef struct {
    Aneb__File wire;
    uint8_t sha256[SHA256_BYTES];
    char path[];
} offered_file;

static bool add_file(offer *files, const char *path, error_info *error) {
    source_file file;
    if (json_object_get(files->index, path))
        return FAIL(error, CODE_PROTOCOL, "the daemon asked twice to be offered %s", path);
    if (!source_file_open(files->source, path, &file, error))
        return false;
    uint64_t size = file.size;
    source_file_close(&file);
    offered_file *added = allocate(1, sizeof *added + strlen(path) + 1, error);
    if (!added)
        return false;
    aneb__file__init(&added->wire);
    added->wire.path = memcpy(added->path, path, strlen(path) + 1);
    added->wire.sha256 = (ProtobufCBinaryData){SHA256_BYTES, added->sha256};
    added->wire.size = size;
    files->files[files->count++] = &added->wire;
    files->progress->total_bytes += size;
    return json_object_set_new_nocheck(files->index, path, json_integer(files->count - 1)) == 0 ||
           FAIL_NO_MEMORY(error);
}

bool offer_add(offer *files, char *const *paths, size_t count, error_info *error) {
    if (count == 0)
        return true;
    Aneb__File **grown = realloc(files->files, (files->count + count) * sizeof *grown);
    if (!grown)
        return FAIL_NO_MEMORY(error);
    files->files = grown;
    if (!files->index)
        files->index = json_object();
    for (size_t i = 0; i < count; i++)
        if (!add_file(files, paths[i], error))
            return false;
    return true;
}

static void close_file(offer *files) {
    if (files->is_open)
        source_file_close(&files->file);
    files->is_open = false;
    files->offset = 0;
}

/* Reads on in the file, which it opens first if need be. */
static bool read_block(offer *files, const Aneb__File *wire, size_t most, ProtobufCBinaryData *out,
                       error_info *error) {
    if (!files->buffer)
        files->buffer = malloc(BLOCK_BYTES);
    if (!files->buffer)
        return FAIL_NO_MEMORY(error);
    if (!files->is_open && !source_file_open(files->source, wire->path, &files->file, error))
        return false;
    files->is_open = true;
    uint64_t left = wire->size - files->offset;
    most = most < BLOCK_BYTES ? most : BLOCK_BYTES;
    out->len = left < most ? left : most;
    out->data =
        (uint8_t *)source_file_read(&files->file, files->offset, out->len, files->buffer, error);
    if (!out->data)
        return FAIL(error, error->code, "%s: %s", wire->path, error->message);
    files->offset += out->len;
    files->progress->done_bytes += out->len;
    return true;
}

bool offer_hash(offer *files, error_info *error) {
    Aneb__File *wire = files->files[files->hashed_count];
    if (!files->is_open)
        sha256_start(&files->hash);
    ProtobufCBinaryData block;
    if (!read_block(files, wire, BLOCK_BYTES, &block, error))
        return false;
    sha256_add(&files->hash, block.data, block.len);
    if (files->offset == wire->size) {
        sha256_finish(&files->hash, wire->sha256.data);
        close_file(files);
        files->hashed_count++;
    }
    return true;
}

bool offer_choose_uploads(offer *files, char *const *paths, size_t count, error_info *error) {
    free(files->uploads);
    files->upload_count = 0;
    files->uploaded_count = 0;
    files->uploads = allocate(count, sizeof *files->uploads, error);
    if (!files->uploads)
        return false;
    for (size_t i = 0; i < count; i++) {
        json_t *place = json_object_get(files->index, paths[i]);
        if (!place)
            return FAIL(error, CODE_PROTOCOL, "the daemon wants %s, which was not offered",
                        paths[i]);
        files->uploads[files->upload_count++] = files->files[json_integer_value(place)];
    }
    return true;
}

static bool has_answer(const offer *files, const connection *link) {
    return files->answered_chunks < files->sent_chunks &&
           connection_is_settled(link, &files->chunks[files->answered_chunks % OFFER_WINDOW]);
}

bool offer_can_upload(const offer *files, const connection *link) {
    bool has_room = files->sent_chunks - files->answered_chunks < OFFER_WINDOW;
    return has_answer(files, link) || (has_room && files->uploaded_count < files->upload_count);
}

static bool take_answer(offer *files, connection *link, error_info *error) {
    pending_call *call = &files->chunks[files->answered_chunks++ % OFFER_WINDOW];
    bool accepted = connection_expect(link, call, ANEB__REPLY__BODY_DONE, error);
    connection_forget(link, call);
    return accepted;
}

static bool send_chunk(offer *files, connection *link, size_t chunk_bytes, error_info *error) {
    const Aneb__File *wire = files->uploads[files->uploaded_count];
    Aneb__Upload upload = ANEB__UPLOAD__INIT;
    upload.sha256 = wire->sha256;
    upload.size = wire->size;
    upload.offset = files->offset;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_UPLOAD;
    request.upload = &upload;
    if (!read_block(files, wire, chunk_bytes, &upload.data, error) ||
        !connection_send(link, &request, &files->chunks[files->sent_chunks % OFFER_WINDOW], error))
        return false;
    files->sent_chunks++;
    files->progress->uploaded_bytes += upload.data.len;
    if (files->offset == wire->size) {
        close_file(files);
        files->uploaded_count++;
    }
    return true;
}

bool offer_upload(offer *files, connection *link, size_t chunk_bytes, error_info *error) {
    return has_answer(files, link) ? take_answer(files, link, error)
                                   : send_chunk(files, link, chunk_bytes, error);
}

void offer_free(offer *files, connection *link) {
    for (size_t i = 0; i < OFFER_WINDOW; i++)
        connection_forget(link, &files->chunks[i]);
    close_file(files);
    for (size_t i = 0; i < files->count; i++)
        free(files->files[i]);
    free(files->files);
    free(files->uploads);
    free(files->buffer);
    json_decref(files->index);
    *files = (offer){0};
}
