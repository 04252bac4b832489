/* Loads and descriptions, as a machine that its caller steps: hash, ask, supply what the daemon
 * needs, and ask again. */
#pragma once

#include "client/lib/client.h"

/* Whether stepping one of the client's jobs would achieve something without waiting. */
bool jobs_have_work(const aneb_client *client);
