/* IOSurfaces, through a framework that is opened at run time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/base/error.h"

/* The Neural Engine wants surfaces in whole pages of this size. */
enum {
    IOSURFACE_GRANULE = 16384
};

/* One reference to a surface. All zero means none. */
typedef struct {
    void *reference; /* The IOSurfaceRef. */
    void *base;
    size_t bytes;
    uint32_t id;
} iosurface;

/* Whether this process can open the framework. Safe from any thread. */
bool iosurface_available(void);

/* Makes a zero-filled surface of at least `bytes`. Any process can look up a global one. */
bool iosurface_create(size_t bytes, bool global, iosurface *out, error_info *error);

bool iosurface_lookup(uint32_t id, iosurface *out, error_info *error);

/* Drops the reference, if there is one. */
void iosurface_release(iosurface *surface);

/* CPU access lies between these two, which take the same `read_only`. They exclude nobody,
 * but a lock may wait for the GPU, or fail. Creating and looking up take one too. */
bool iosurface_lock(const iosurface *surface, bool read_only);
void iosurface_unlock(const iosurface *surface, bool read_only);
