#include "proto/system/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "proto/system/clock.h"

#define FIRST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE (40 * MILLISECOND)

bool socket_address(const char *path, struct sockaddr_un *out, error_info *error) {
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof out->sun_path) {
        return FAIL(
            error, CODE_INVALID_ARGUMENT,
            "a socket's path must be 1 to %zu bytes long, and \"%s\" is %zu; choose another "
            "with ANEB_SOCKET or --socket",
            sizeof out->sun_path - 1, path, length);
    }
    memcpy(out->sun_path, path, length);
    return true;
}

void socket_prepare(int socket) {
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    fcntl(socket, F_SETFL, O_NONBLOCK);
    socket_set_platform_options(socket);
}

static void explain_connect_failure(const char *path, error_info *error) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTSOCK)
        error_set(error, CODE_NO_DAEMON, "no daemon is listening on %s; start one with anebd",
                  path);
    else if (errno == EAGAIN)
        error_set(error, CODE_AGAIN, "the daemon on %s is not accepting connections", path);
    else if (errno == EACCES)
        error_set(error, CODE_DENIED, "%s belongs to another user; use a daemon of your own", path);
    else
        error_set_system(error, "cannot connect to %s", path);
}

/* Returns the connection, or -1 with errno set. */
static int connect_once(const struct sockaddr_un *address) {
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connection < 0)
        return -1;
    socket_prepare(connection);
    if (connect(connection, (const struct sockaddr *)address, sizeof *address) == 0)
        return connection;
    int cause = errno;
    close(connection);
    errno = cause;
    return -1;
}

bool socket_connect(const char *path, int *out, error_info *error) {
    struct sockaddr_un address;
    if (!socket_address(path, &address, error))
        return false;
    int connection = connect_once(&address);
    /* On macOS a full backlog refuses just as a dead socket does. Only time tells them apart. */
    for (int64_t pause = FIRST_PAUSE;
         connection < 0 && errno == ECONNREFUSED && pause <= LONGEST_PAUSE; pause *= 2) {
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
        connection = connect_once(&address);
    }
    if (connection < 0) {
        explain_connect_failure(path, error);
        return false;
    }
    *out = connection;
    return true;
}

bool socket_pair(int ends[2], error_info *error) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return FAIL_SYSTEM(error, "cannot create a socket pair");
    socket_prepare(ends[0]);
    socket_prepare(ends[1]);
    return true;
}
