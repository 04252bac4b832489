/* The one place where a client sleeps, and the descriptor that lets its caller sleep instead. */
#pragma once

#include "client/lib/session/client.h"

/* Makes the poller, with the socket in it. */
bool events_open(aneb_client *client, error_info *error);

bool events_add_doorbell(aneb_client *client, const eval_queue *queue, int doorbell,
                         error_info *error);

/* The moment at which a timeout passes. */
int64_t deadline_after(int64_t timeout);

/* Sleeps until something arrives or `deadline` passes, and takes in what did. It may end early. */
void events_wait(aneb_client *client, int64_t deadline);

/* Makes the caller's descriptor tell the truth. A public function that may have sent, received or
 * collected anything ends with this. It costs nothing unless the descriptor was asked for. */
void events_publish(aneb_client *client);
