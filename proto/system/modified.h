/* A file's date, whose field each platform names in its own way. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* Nanoseconds since 1970. */
int64_t modified_time(const struct stat *status);
