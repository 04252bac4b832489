/* The installed service, for `aneb service` and `aneb doctor`. */
#pragma once

#include <jansson.h>

/* What `aneb service status --json` prints. The caller releases it. */
json_t *service_describe(void);
