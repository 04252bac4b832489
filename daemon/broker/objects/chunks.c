/* Reads and writes of a surface through the socket, for clients that cannot map it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/objects/surface.h"
#include "daemon/os/memory.h"

/* An IOSurface is copied off the loop, since its lock may wait. The session's next request waits
 * too, so that an eval follows the write before it. */
typedef struct {
    call *asked;
    claim *held;
    uint64_t offset;
    ProtobufCBinaryData data; /* The request's for a write, and its own for a read. */
    bool is_read;
    bool was_copied;
} transfer;

static claim *find_range(const call *asked, uint32_t handle, uint64_t offset, uint64_t length,
                         error_info *error) {
    claim *held = session_find(asked->session, handle, &surface_handle, error);
    if (!held)
        return NULL;
    uint64_t bytes = held->memory->asked_bytes;
    if (offset > bytes || length > bytes - offset)
        error_set(error, CODE_INVALID_ARGUMENT,
                  "%" PRIu64 " bytes at offset %" PRIu64 " are not within the surface's %" PRIu64,
                  length, offset, bytes);
    else if (length > chunk_limit())
        error_set(error, CODE_LIMIT,
                  "a chunk is at most %" PRIu64
                  " bytes (a quarter of max-frame-bytes); send several",
                  chunk_limit());
    else
        return held;
    return NULL;
}

static void copy_under_lock(cache *store, void *context) {
    (void)store;
    transfer *job = context;
    const iosurface *shared = &job->held->memory->shared;
    uint8_t *place = (uint8_t *)shared->base + job->offset;
    job->was_copied = iosurface_lock(shared, job->is_read);
    if (!job->was_copied)
        return;
    if (job->is_read)
        memcpy(job->data.data, place, job->data.len);
    else
        memcpy(place, job->data.data, job->data.len);
    iosurface_unlock(shared, job->is_read);
}

static void on_copied(void *context) {
    transfer *job = context;
    error_info error;
    error_set(&error, CODE_DEVICE,
              "the system would not lock IOSurface %u; try again once the GPU has done with it",
              job->held->memory->shared.id);
    connection_pause(&job->asked->session->connection, false);
    if (job->was_copied && job->is_read)
        call_reply(job->asked, REPLY(DATA, data, job->data));
    else
        call_finish(job->asked, job->was_copied ? NULL : &error);
    if (job->is_read)
        free(job->data.data);
    claim_release(job->held);
    free(job);
}

static bool begin_transfer(transfer job) {
    claim_retain(job.held);
    if (job.is_read)
        job.data.data = allocate(job.data.len);
    connection_pause(&job.asked->session->connection, true);
    pool_run_for_surface(copy_under_lock, on_copied, copy_bytes(&job, sizeof job));
    return true;
}

bool handle_surface_write(call *asked, error_info *error) {
    const Aneb__SurfaceWrite *chunk = asked->request->surface_write;
    claim *held = find_range(asked, chunk->surface, chunk->offset, chunk->data.len, error);
    if (held && held->memory->facts.is_iosurface && chunk->data.len > 0)
        return begin_transfer(
            (transfer){asked, held, chunk->offset, chunk->data, .is_read = false});
    uint8_t *base = held ? surface_map(held->memory, error) : NULL;
    if (!base)
        return false;
    if (chunk->data.len > 0)
        memcpy(base + chunk->offset, chunk->data.data, chunk->data.len);
    call_finish(asked, NULL);
    return true;
}

bool handle_surface_read(call *asked, error_info *error) {
    const Aneb__SurfaceRead *chunk = asked->request->surface_read;
    claim *held = find_range(asked, chunk->surface, chunk->offset, chunk->length, error);
    if (held && held->memory->facts.is_iosurface && chunk->length > 0)
        return begin_transfer(
            (transfer){asked, held, chunk->offset, {chunk->length, NULL}, .is_read = true});
    uint8_t *base = held ? surface_map(held->memory, error) : NULL;
    if (!base)
        return false;
    ProtobufCBinaryData data = {chunk->length, base + chunk->offset};
    call_reply(asked, REPLY(DATA, data, data));
    return true;
}
