#include "proto/system/socket.h"

#include <sys/socket.h>
#include <unistd.h>

/* SO_NOSIGPIPE cannot be set once the peer has gone, and older kernels ignore this flag. */
const int socket_send_flags = MSG_NOSIGNAL;

void socket_set_platform_options(int socket) {
    int on = 1;
    int buffer_bytes = 256 << 10; /* The default of 8 KiB makes uploads crawl. */
    setsockopt(socket, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
}

bool socket_peer(int socket, uid_t *user, pid_t *process) {
    gid_t group;
    socklen_t size = sizeof *process;
    /* The pid is only for display, and is not known if the peer has already gone. */
    if (getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, process, &size) != 0)
        *process = 0;
    return getpeereid(socket, user, &group) == 0;
}
