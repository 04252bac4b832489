/* The first half of a Load, and all of a Describe: from a client's Source to a stored program. */
#pragma once

#include "daemon/broker/clients/call.h"
#include "daemon/cache/programs.h"

/* Takes over the call, and the program, which is held in the cache. */
typedef void program_ready(call *asked, resolution *program);

/* Calls `ready`, or answers the call with what is needed or what went wrong. */
bool resolve_source(call *asked, const Aneb__Source *source, program_ready *ready,
                    error_info *error);

/* Releases the program and frees it. Each call to `ready` is matched by one to this. */
void resolve_finish(struct app *owner, resolution *program);

request_handler handle_describe;
