/* Tensor memory in the worker: clients' surfaces, and its own for staging. */
#pragma once

#include "daemon/engine/staging.h"
#include "daemon/worker/worker.h"
#include "proto/system/iosurface.h"

typedef struct {
    surface_facts facts;
    unsigned references;
    void *base;
    iosurface shared;    /* If it is one. */
    error_info *failure; /* Why it could not be mapped. Evals that use it fail with this. */
} surface;

/* These need the worker's lock. The descriptor stays the caller's. */
void surface_add(const Aneb__AddSurface *command, int descriptor);
void surface_remove(uint64_t id);
surface *surface_retain(surface *memory);

/* Needs the lock too, unless the surface is for staging. Does nothing with NULL. */
void surface_release(surface *memory);

/* Makes zero-filled memory of the kind that the engine needs, which no other process can reach. */
surface *surface_create_staging(uint64_t bytes, error_info *error);

engine_buffer surface_buffer(const surface *memory);

void surface_copy(const surface *to, const tensor_layout *to_layout, const surface *from,
                  const tensor_layout *from_layout);

/* Brackets access by the CPU. */
void surface_lock(const surface *memory, bool read_only);
void surface_unlock(const surface *memory, bool read_only);
