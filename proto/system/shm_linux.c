#include "proto/system/shm.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

bool shm_create(size_t bytes, int *descriptor, error_info *error) {
    int memory = memfd_create("aneb", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory >= 0 && ftruncate(memory, (off_t)shm_length(bytes)) == 0 &&
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
        *descriptor = memory;
        return true;
    }
    error_set_system(error, "cannot create %zu bytes of shared memory", bytes);
    if (memory >= 0)
        close(memory);
    return false;
}
