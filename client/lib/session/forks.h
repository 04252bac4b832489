/* Cuts a forked child off from its parent's sessions. The child must neither write to them nor keep
 * them alive once the parent has gone. */
#pragma once

#include "client/lib/session/client.h"

bool forks_watch(aneb_client *client, error_info *error);

/* Also closes the client's descriptors, so that no fork sees numbers that are no longer its. */
void forks_forget(aneb_client *client);
