/* An _ANERequest: one procedure tied to its surfaces, made once and evaluated many times. */
#pragma once

#include "daemon/engine/ane/procedure.h"

/* Takes one buffer a tensor, and checks each before Apple sees it. The caller ends the request
 * with ns_release(). */
bool request_create(const procedure *target, const engine_buffer *buffers, object *out,
                    error_info *error);
