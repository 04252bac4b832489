#include "proto/system/shm.h"

#include <sys/mman.h>

bool shm_map(int descriptor, size_t bytes, void **base, error_info *error) {
    void *mapping =
        mmap(NULL, shm_length(bytes), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapping == MAP_FAILED)
        return FAIL_SYSTEM(error, "cannot map %zu bytes of shared memory", bytes);
    *base = mapping;
    return true;
}

void shm_unmap(void *base, size_t bytes) {
    if (base)
        munmap(base, shm_length(bytes));
}
