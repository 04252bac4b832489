/* Clients' surfaces, as the worker maps them. */
#pragma once

#include "daemon/engine/staging.h"
#include "daemon/worker/state/worker.h"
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
void surface_release(surface *memory);

engine_buffer surface_buffer(const surface *memory);
