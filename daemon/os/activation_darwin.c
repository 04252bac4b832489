#include "daemon/os/activation.h"

#include <fcntl.h>
#include <launch.h>
#include <stdlib.h>
#include <unistd.h>

/* The entry of `Sockets` in the LaunchAgent's plist. */
#define SOCKET_NAME "Listener"

int activation_socket(void) {
    int *descriptors = NULL;
    size_t count = 0;
    if (launch_activate_socket(SOCKET_NAME, &descriptors, &count) != 0)
        return -1;
    int listener = count > 0 ? descriptors[0] : -1;
    for (size_t i = 1; i < count; i++)
        close(descriptors[i]);
    free(descriptors);
    return fcntl(listener, F_SETFD, FD_CLOEXEC) == 0 ? listener : -1;
}
