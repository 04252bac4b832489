/* A file's dates, whose fields each platform names in its own way. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* Nanoseconds since 1970. */
int64_t modified_time(const struct stat *status);

/* When the file or its attributes last changed. Unlike the other, no program can set it. */
int64_t changed_time(const struct stat *status);
