#include "proto/system/iosurface.h"

#include <inttypes.h>
#include <pthread.h>

#include "proto/system/core_foundation.h"

enum {
    LOCK_READ_ONLY = 1
};

static core_foundation cf;

static struct {
    void *(*create)(cf_object properties);
    void *(*lookup)(uint32_t id);
    void *(*base)(void *surface);
    size_t (*bytes)(void *surface);
    uint32_t (*id)(void *surface);
    int (*lock)(void *surface, uint32_t options, uint32_t *seed);
    int (*unlock)(void *surface, uint32_t options, uint32_t *seed);
} api;

static const framework_symbol symbols[] = {
    {"IOSurfaceCreate", &api.create},
    {"IOSurfaceLookup", &api.lookup},
    {"IOSurfaceGetBaseAddress", &api.base},
    {"IOSurfaceGetAllocSize", &api.bytes},
    {"IOSurfaceGetID", &api.id},
    {"IOSurfaceLock", &api.lock},
    {"IOSurfaceUnlock", &api.unlock},
    {0},
};

static _Atomic bool is_open;

static bool open_framework(error_info *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    is_open = is_open || (framework_open(FRAMEWORK_IOSURFACE, symbols, error) &&
                          core_foundation_open(FRAMEWORK_IOSURFACE, &cf, error));
    pthread_mutex_unlock(&lock);
    return is_open;
}

static void try_to_open(void) {
    error_info ignored;
    open_framework(&ignored);
}

bool iosurface_available(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_to_open);
    return is_open;
}

/* It is tried again, since the first try may only have been short of memory or descriptors. */
static bool require_framework(error_info *error) {
    return is_open || open_framework(error) ||
           FAIL(error, CODE_UNSUPPORTED, "%s; use a surface of kind shm", error->message);
}

static bool set_object(void *properties, const char *name, cf_object value) {
    cf_object key = cf.string(NULL, name, CF_ENCODING_UTF8);
    if (!key)
        return false;
    cf.dictionary_set(properties, key, value);
    cf.release(key);
    return true;
}

static bool set_number(void *properties, const char *name, int64_t value) {
    cf_object number = cf.number(NULL, CF_NUMBER_SINT64, &value);
    if (!number)
        return false;
    bool is_set = set_object(properties, name, number);
    cf.release(number);
    return is_set;
}

/* One row of bytes: a program's strides decide the layout, and the geometry plays no part. */
static void *create_flat(int64_t bytes, bool global) {
    void *properties = cf.dictionary(NULL, 0, cf.key_callbacks, cf.value_callbacks);
    if (!properties)
        return NULL;
    bool described = set_number(properties, "IOSurfaceWidth", bytes) &&
                     set_number(properties, "IOSurfaceHeight", 1) &&
                     set_number(properties, "IOSurfaceBytesPerElement", 1) &&
                     set_number(properties, "IOSurfaceBytesPerRow", bytes) &&
                     set_number(properties, "IOSurfaceAllocSize", bytes) &&
                     set_number(properties, "IOSurfacePixelFormat", 0) &&
                     (!global || set_object(properties, "IOSurfaceIsGlobal", *cf.yes));
    void *reference = described ? api.create(properties) : NULL;
    cf.release(properties);
    return reference;
}

/* Takes over a reference. Only under a lock is the base address promised to be there. */
static bool adopt(void *reference, iosurface *out, error_info *error) {
    *out = (iosurface){reference, NULL, api.bytes(reference), api.id(reference)};
    if (iosurface_lock(out, true)) {
        out->base = api.base(reference);
        iosurface_unlock(out, true);
    }
    if (out->base)
        return true;
    error_set(error, CODE_INVALID_ARGUMENT,
              "IOSurface %" PRIu32 " cannot be mapped; use one that the CPU may access", out->id);
    iosurface_release(out);
    return false;
}

bool iosurface_create(size_t bytes, bool global, iosurface *out, error_info *error) {
    *out = (iosurface){0};
    if (!require_framework(error))
        return false;
    size_t granules = bytes ? (bytes - 1) / IOSURFACE_GRANULE + 1 : 1;
    bool is_possible = granules <= INT64_MAX / IOSURFACE_GRANULE;
    void *reference = is_possible ? create_flat(granules * IOSURFACE_GRANULE, global) : NULL;
    if (!reference)
        return FAIL(error, CODE_NO_MEMORY,
                    "the system would not make an IOSurface of %zu bytes; free some surfaces",
                    bytes);
    return adopt(reference, out, error);
}

bool iosurface_lookup(uint32_t id, iosurface *out, error_info *error) {
    *out = (iosurface){0};
    if (!require_framework(error))
        return false;
    void *reference = api.lookup(id);
    if (!reference)
        return FAIL(error, CODE_NOT_FOUND,
                    "there is no global IOSurface %" PRIu32 "; another process can find one only "
                    "while it lives, and if it was created with kIOSurfaceIsGlobal",
                    id);
    return adopt(reference, out, error);
}

void iosurface_release(iosurface *surface) {
    if (surface->reference)
        cf.release(surface->reference);
    *surface = (iosurface){0};
}

bool iosurface_lock(const iosurface *surface, bool read_only) {
    return api.lock(surface->reference, read_only ? LOCK_READ_ONLY : 0, NULL) == 0;
}

void iosurface_unlock(const iosurface *surface, bool read_only) {
    api.unlock(surface->reference, read_only ? LOCK_READ_ONLY : 0, NULL);
}
