/* The second half of a Load: from a stored program to a model. It finds or imports the variant,
 * then tries each device that the request allows. It goes on if its client leaves, so that the
 * result is in the cache when the client comes back. */
#pragma once

#include "daemon/broker/clients/call.h"

request_handler handle_load;
