#include "daemon/worker/placements/surface.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/os/memory.h"
#include "proto/system/shm.h"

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
    surface *memory = allocate(sizeof *memory);
    memory->references = 1;
    memory->facts.bytes = command->bytes;
    memory->facts.is_iosurface = command->iosurface_id != 0;
    memory->facts.id = command->id;
    memory->facts.stride_count = command->n_strides;
    for (size_t axis = 0; axis < command->n_strides; axis++)
        memory->facts.strides[axis] = command->strides[axis];
    error_info error;
    if (!attach(memory, command->iosurface_id, descriptor, &error)) {
        if (error.code == CODE_NOT_FOUND) /* An eval would take that for a forgotten program. */
            error.code = CODE_DEVICE;
        memory->failure = copy_bytes(&error, sizeof error);
    }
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

engine_buffer surface_buffer(const surface *memory) {
    return (engine_buffer){memory->base, memory->facts.bytes, memory->shared.reference};
}
