#include "proto/system/modified.h"

#include "proto/system/clock.h"

int64_t modified_time(const struct stat *status) {
    return status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
}

int64_t changed_time(const struct stat *status) {
    return status->st_ctim.tv_sec * SECOND + status->st_ctim.tv_nsec;
}
