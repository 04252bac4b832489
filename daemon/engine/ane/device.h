/* What the framework says about this machine. */
#pragma once

#include "proto/base/error.h"

typedef struct {
    char chip[64]; /* Such as "Apple M3 (h15g)". */
    char os_build[64];
    unsigned cores;
} device_facts;

/* Filled by device_open(). */
extern device_facts this_device;

/* Opens the framework, checks all its methods, and asks it for a Neural Engine. */
bool device_open(error_info *error);
