#include "proto/system/spinner.h"

#include <sched.h>

/* With few cores, keeping this one would starve the very thread that is awaited. */
void spinner_pause(void) {
    sched_yield();
}
