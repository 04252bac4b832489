/* Passes the workers' events to the one session that is recording. */
#pragma once

#include "daemon/broker/clients/call.h"

/* Stops recording if it was for this session. */
void trace_forget(const session *client);

request_handler handle_trace;
