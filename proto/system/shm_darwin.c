#include "proto/system/shm.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* macOS has no seals, but lets a shared memory object be sized only once. */
bool shm_create(size_t bytes, int *descriptor, error_info *error) {
    char name[32];
    snprintf(name, sizeof name, "/aneb-%08x%08x", arc4random(), arc4random());
    int memory = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (memory >= 0 && shm_unlink(name) == 0 && ftruncate(memory, (off_t)shm_length(bytes)) == 0) {
        *descriptor = memory;
        return true;
    }
    error_set_system(error, "cannot create %zu bytes of shared memory", bytes);
    if (memory >= 0)
        close(memory);
    return false;
}
