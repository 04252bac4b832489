/* Files on their way from a client into the cache. A session holds each one that it has uploaded
 * until a load has had the chance to make a program of it. */
#pragma once

#include "daemon/broker/clients/call.h"

struct uploads;

/* Gives up the session's hold on the file, if it has one. `state` may be NULL. */
void uploads_release(struct uploads *state, const char *hash);

request_handler handle_upload;
