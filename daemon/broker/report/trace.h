/* Passes the workers' events to the one session that is recording. */
#pragma once

#include "daemon/broker/clients/call.h"

request_handler handle_trace;
