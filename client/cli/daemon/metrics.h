/* The daemon's status in Prometheus's text format. */
#pragma once

#include <jansson.h>

/* NULL means that no daemon answered: then there is only `aneb_up 0`. */
void metrics_print(const json_t *status);

/* 0 for "ok", 1 for "warning", 2 for "critical" and 3 otherwise, as monitoring plugins exit. */
int health_level(const json_t *status);
