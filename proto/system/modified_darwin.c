#include "proto/system/modified.h"

#include "proto/system/clock.h"

int64_t modified_time(const struct stat *status) {
    return status->st_mtimespec.tv_sec * SECOND + status->st_mtimespec.tv_nsec;
}

int64_t changed_time(const struct stat *status) {
    return status->st_ctimespec.tv_sec * SECOND + status->st_ctimespec.tv_nsec;
}
