/* The daemon's status on one screen, for `status` and `top`. */
#pragma once

#include <jansson.h>

/* On a terminal, leaves out the least busy apps if there is no room for all. */
void dashboard_print(const json_t *status);

/* The live form, with bars and rates, which never exceeds the terminal. `earlier` is the status
 * that the rates count from, or NULL. */
void dashboard_print_live(const json_t *status, const json_t *earlier);
