/* Unix stream sockets, as both ends want them: non-blocking, closed on exec, and without SIGPIPE.
 */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "proto/base/error.h"

/* Fails if the path is too long for a socket. */
bool socket_address(const char *path, struct sockaddr_un *out, error_info *error);

/* CODE_NO_DAEMON if nothing listens there; CODE_AGAIN if its backlog is full. A socket that
 * refuses is tried again for 75 ms. */
bool socket_connect(const char *path, int *out, error_info *error);

bool socket_pair(int ends[2], error_info *error);

/* Gives a socket that came from elsewhere the properties above. */
void socket_prepare(int socket);

/* The user and process at the other end. Ask as soon as the connection is made. */
bool socket_peer(int socket, uid_t *user, pid_t *process);

/* From the platform's file: flags for send(), and the options that socket_prepare() adds. */
extern const int socket_send_flags;
void socket_set_platform_options(int socket);
