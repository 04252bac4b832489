#include "daemon/engine/buffer.h"

#include <sys/mman.h>

#include "proto/system/iosurface.h"
#include "proto/system/shm.h"

static iosurface as_iosurface(const engine_buffer *buffer) {
    return (iosurface){buffer->iosurface, buffer->base, buffer->bytes, 0};
}

static bool create_iosurface(uint64_t bytes, engine_buffer *out, error_info *error) {
    iosurface made;
    if (!iosurface_create(bytes, false, &made, error))
        return false;
    *out = (engine_buffer){made.base, made.bytes, made.reference};
    return true;
}

bool buffer_create(uint64_t bytes, bool is_iosurface, engine_buffer *out, error_info *error) {
    if (is_iosurface)
        return create_iosurface(bytes, out, error);
    void *base =
        mmap(NULL, shm_length(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (base == MAP_FAILED)
        return FAIL_SYSTEM(error, "cannot allocate %zu bytes for a tensor", (size_t)bytes);
    *out = (engine_buffer){base, bytes, NULL};
    return true;
}

void buffer_free(engine_buffer *buffer) {
    iosurface held = as_iosurface(buffer);
    if (buffer->iosurface)
        iosurface_release(&held);
    else
        shm_unmap(buffer->base, buffer->bytes);
    *buffer = (engine_buffer){0};
}

void buffer_lock(const engine_buffer *buffer, bool read_only) {
    iosurface held = as_iosurface(buffer);
    if (buffer->iosurface)
        iosurface_lock(&held, read_only);
}

void buffer_unlock(const engine_buffer *buffer, bool read_only) {
    iosurface held = as_iosurface(buffer);
    if (buffer->iosurface)
        iosurface_unlock(&held, read_only);
}

void buffer_copy(const engine_buffer *to, const tensor_layout *to_layout, const engine_buffer *from,
                 const tensor_layout *from_layout) {
    buffer_lock(from, true);
    buffer_lock(to, false);
    tensor_copy(to_layout, to->base, from_layout, from->base);
    buffer_unlock(to, false);
    buffer_unlock(from, true);
}
