/* The bridge's interface has no room for reasons, so they go to stderr. */
#pragma once

#include <aneb.h>
#include <stdio.h>

/* Prints one line, and is false. */
#define COMPLAIN(format, ...) (fprintf(stderr, "ane_bridge: " format "\n", __VA_ARGS__), false)

static inline bool succeeded(aneb_status status) {
    return status == ANEB_OK || COMPLAIN("%s", aneb_last_error());
}
