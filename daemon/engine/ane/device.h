/* What the framework says about this machine. */
#pragma once

#include "proto/base/error.h"

enum {
    TARGET_NAME_SIZE = 32
};

typedef struct {
    char chip[64]; /* Such as "Apple M3 (h15g)". */
    char os_build[64];
    char target[TARGET_NAME_SIZE];
    unsigned cores; /* 0 if it does not say. */
} device_facts;

/* Filled by device_open(). */
extern device_facts this_device;

/* Opens the framework, checks the methods that both routes need, and asks it for a Neural Engine.
 */
bool device_open(error_info *error);

/* Writes, for example, "m3-macos15" for "h15g", "Apple M3 Pro" and "24G90". Any may be empty: what
 * is not known is taken to be the oldest. */
void device_name_target(const char *architecture, const char *processor, const char *os_build,
                        char out[TARGET_NAME_SIZE]);
