/* The energy that the Neural Engine uses, from IOReport. Reading it needs no root. */
#pragma once

#include <stdbool.h>

/* Joules that the whole machine's Neural Engine has used since the first call, Core ML apps
 * included; false where there is no such meter. A reading asks the kernel and no other process, and
 * the first also opens the library. Not for two threads at once. */
bool power_ane_joules(double *joules);
