/* The answer to `aneb status`, as docs/json.md describes it. It comes from the broker's own memory
 * and the boards, so it waits for no worker, and only briefly for a checkup. */
#pragma once

#include "daemon/broker/clients/call.h"

request_handler handle_status;
