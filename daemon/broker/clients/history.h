/* The last few errors, for `aneb status`. They also go to the log. */
#pragma once

#include <jansson.h>

#include "proto/base/error.h"

struct app;

/* `owner` may be NULL. */
void history_add(const struct app *owner, const error_info *error);

json_t *history_to_json(void);
