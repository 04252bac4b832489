/* Evals that arrive on the socket. The broker puts them on the session's lane as any producer
 * would, except that it never spins. */
#pragma once

#include "daemon/broker/clients/call.h"
#include "daemon/broker/objects/lane.h"

/* Does nothing with NULL. */
void socket_evals_close(struct socket_evals *evals);

request_handler handle_eval;
request_handler handle_run;
request_handler handle_cancel;
