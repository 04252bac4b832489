#include "daemon/worker/surface.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/os/memory.h"
#include "proto/system/shm.h"

static surface *new_surface(uint64_t bytes, bool is_iosurface) {
    surface *memory = allocate(sizeof *memory);
    memory->references = 1;
    memory->facts.bytes = bytes;
    memory->facts.is_iosurface = is_iosurface;
    return memory;
}

static bool attach(surface *memory, uint32_t iosurface_id, int descriptor, error_info *error) {
    if (!memory->facts.is_iosurface)
        return shm_map(descriptor, memory->facts.bytes, &memory->base, error);
    if (!iosurface_lookup(iosurface_id, &memory->shared, error))
        return false;
    memory->base = memory->shared.base;
    /* The command may be older than the surface, whose ID another has since been given. */
    return memory->shared.bytes >= memory->facts.bytes ||
           FAIL(error, CODE_NOT_FOUND, "IOSurface %u has gone", iosurface_id);
}

void surface_add(const Aneb__AddSurface *command, int descriptor) {
    assert(command->n_strides <= TENSOR_MAX_RANK);
    surface *memory = new_surface(command->bytes, command->iosurface_id != 0);
    memory->facts.id = command->id;
    memory->facts.stride_count = command->n_strides;
    for (size_t axis = 0; axis < command->n_strides; axis++)
        memory->facts.strides[axis] = command->strides[axis];
    error_info error;
    if (!attach(memory, command->iosurface_id, descriptor, &error))
        memory->failure = copy_bytes(&error, sizeof error);
    table_put(&worker.surfaces, command->id, memory);
}

void surface_remove(uint64_t id) {
    surface_release(table_remove(&worker.surfaces, id));
}

surface *surface_retain(surface *memory) {
    memory->references++;
    return memory;
}

void surface_release(surface *memory) {
    if (!memory || --memory->references > 0)
        return;
    if (memory->facts.is_iosurface)
        iosurface_release(&memory->shared);
    else
        shm_unmap(memory->base, memory->facts.bytes);
    free(memory->failure);
    free(memory);
}

static bool allocate_staging(surface *memory, error_info *error) {
    uint64_t bytes = memory->facts.bytes;
    if (memory->facts.is_iosurface) {
        if (!iosurface_create(bytes, false, &memory->shared, error))
            return false;
        memory->base = memory->shared.base;
        memory->facts.bytes = memory->shared.bytes;
        return true;
    }
    void *base =
        mmap(NULL, shm_length(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (base == MAP_FAILED)
        return FAIL_SYSTEM(error, "cannot allocate %zu bytes to stage a tensor", (size_t)bytes);
    memory->base = base;
    return true;
}

surface *surface_create_staging(uint64_t bytes, error_info *error) {
    surface *memory = new_surface(bytes, worker.device.needs_iosurface);
    if (allocate_staging(memory, error))
        return memory;
    free(memory);
    return NULL;
}

engine_buffer surface_buffer(const surface *memory) {
    return (engine_buffer){memory->base, memory->facts.bytes, memory->shared.reference};
}

void surface_lock(const surface *memory, bool read_only) {
    if (memory->facts.is_iosurface)
        iosurface_lock(&memory->shared, read_only);
}

void surface_unlock(const surface *memory, bool read_only) {
    if (memory->facts.is_iosurface)
        iosurface_unlock(&memory->shared, read_only);
}

void surface_copy(const surface *to, const tensor_layout *to_layout, const surface *from,
                  const tensor_layout *from_layout) {
    surface_lock(from, true);
    surface_lock(to, false);
    tensor_copy(to_layout, to->base, from_layout, from->base);
    surface_unlock(to, false);
    surface_unlock(from, true);
}
