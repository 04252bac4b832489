#include "daemon/os/activation.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* See sd_listen_fds(3). */
enum {
    FIRST_PASSED_DESCRIPTOR = 3
};

/* Removes the variable, which is not meant for our children. */
static long take_number(const char *variable) {
    const char *text = getenv(variable);
    long number = text ? strtol(text, NULL, 10) : 0;
    unsetenv(variable);
    return number;
}

int activation_socket(void) {
    bool is_for_us = take_number("LISTEN_PID") == getpid();
    long count = take_number("LISTEN_FDS");
    unsetenv("LISTEN_FDNAMES");
    if (!is_for_us || count < 1 || fcntl(FIRST_PASSED_DESCRIPTOR, F_SETFD, FD_CLOEXEC) != 0)
        return -1;
    return FIRST_PASSED_DESCRIPTOR;
}
