#include "tests/standin/surface.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

/* Execute bits mean nothing on a segment, so they tell ours from any other program's. */
enum {
    MODE_PRIVATE = 0601,
    MODE_GLOBAL = 0611,
    MODE_MASK = 0777,
};

struct __IOSurface { // NOLINT(bugprone-reserved-identifier)
    cf_header header;
    void *base;
    size_t bytes;
    int segment;
};

static void detach(cf_header *self) {
    shmdt(((IOSurfaceRef)self)->base);
}

static IOSurfaceRef attach(int segment, size_t bytes) {
    IOSurfaceRef surface = malloc(sizeof *surface);
    void *base = surface ? shmat(segment, NULL, 0) : NULL;
    if (!surface || (intptr_t)base == -1) {
        free(surface);
        return NULL;
    }
    *surface = (struct __IOSurface){{1, detach}, base, bytes, segment};
    return surface;
}

static int64_t property(const cf_value *properties, const char *name) {
    const cf_value *value = cf_get(properties, name);
    return value ? value->number : 0;
}

IOSurfaceRef IOSurfaceCreate(cf_value *properties) {
    int64_t bytes = property(properties, "IOSurfaceAllocSize");
    int64_t row = property(properties, "IOSurfaceBytesPerRow");
    int64_t least_row =
        property(properties, "IOSurfaceWidth") * property(properties, "IOSurfaceBytesPerElement");
    if (bytes <= 0 || row < least_row || bytes < row * property(properties, "IOSurfaceHeight"))
        return NULL;
    int mode = property(properties, "IOSurfaceIsGlobal") ? MODE_GLOBAL : MODE_PRIVATE;
    int segment = shmget(IPC_PRIVATE, bytes, mode);
    if (segment < 0)
        return NULL;
    IOSurfaceRef surface = attach(segment, bytes);
    shmctl(segment, IPC_RMID, NULL);
    return surface;
}

IOSurfaceRef IOSurfaceLookup(uint32_t id) {
    struct shmid_ds status;
    int segment = (int)(id - 1);
    if (shmctl(segment, IPC_STAT, &status) != 0)
        return NULL;
    int mode = status.shm_perm.mode & MODE_MASK;
    bool is_visible = mode == MODE_GLOBAL || (mode == MODE_PRIVATE && status.shm_cpid == getpid());
    return is_visible ? attach(segment, status.shm_segsz) : NULL;
}

void *IOSurfaceGetBaseAddress(IOSurfaceRef surface) {
    return surface->base;
}

size_t IOSurfaceGetAllocSize(IOSurfaceRef surface) {
    return surface->bytes;
}

/* Zero is a segment's number but no surface's. */
uint32_t IOSurfaceGetID(IOSurfaceRef surface) {
    return (uint32_t)surface->segment + 1;
}

static bool starts_with(IOSurfaceRef surface, const char *marker) {
    return surface->bytes >= strlen(marker) && memcmp(surface->base, marker, strlen(marker)) == 0;
}

int IOSurfaceLock(IOSurfaceRef surface, uint32_t options, uint32_t *seed) {
    while (starts_with(surface, "standin_lock_wait"))
        usleep(1000);
    return starts_with(surface, "standin_lock_fail") ? (int)0xe00002cc /* kIOReturnCannotLock */
                                                     : 0;
}

int IOSurfaceUnlock(IOSurfaceRef surface, uint32_t options, uint32_t *seed) {
    return 0;
}
