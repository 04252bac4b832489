/* For LD_PRELOAD: makes Linux answer as macOS does where the two differ. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    NAP_SECONDS = 3600
};

/* Descriptors that do not fit in the process's table fail the whole call. */
ssize_t recvmsg(int socket, struct msghdr *message, int flags) {
    ssize_t count = syscall(SYS_recvmsg, socket, message, flags);
    if (count < 0 || !(message->msg_flags & MSG_CTRUNC))
        return count;
    errno = EMSGSIZE;
    return -1;
}

/* A full backlog refuses, as a dead socket does. It is full for $MAC_FULL_BACKLOG attempts. */
int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
    static long attempts;
    const char *refusals = getenv("MAC_FULL_BACKLOG");
    if (!refusals || attempts++ >= strtol(refusals, NULL, 10))
        return (int)syscall(SYS_connect, socket, address, size);
    errno = ECONNREFUSED;
    return -1;
}

/* libuv's clock counts time asleep, and ours does not. The machine has slept for an hour once the
 * file $MAC_HAS_SLEPT exists. */
int clock_gettime(clockid_t clock, struct timespec *out) {
    int result = (int)syscall(SYS_clock_gettime, clock, out);
    const char *sign = getenv("MAC_HAS_SLEPT");
    Dl_info caller;
    if (result == 0 && sign && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libuv") && access(sign, F_OK) == 0)
        out->tv_sec += NAP_SECONDS;
    return result;
}
