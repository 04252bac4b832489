#include "proto/system/socket.h"

#include <sys/socket.h>

const int socket_send_flags = MSG_NOSIGNAL | MSG_DONTWAIT;

void socket_set_platform_options(int socket) {
    (void)socket; /* The defaults serve. */
}

bool socket_peer(int socket, uid_t *user, pid_t *process) {
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
        return false;
    *user = credentials.uid;
    *process = credentials.pid;
    return true;
}
