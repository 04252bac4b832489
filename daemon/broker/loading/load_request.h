/* A client's Load: resolve.c finds its program, load.c has it loaded, and this makes the model. */
#pragma once

#include "daemon/broker/clients/call.h"

request_handler handle_load;
