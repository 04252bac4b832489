#include "client/lib/session/launch.h"

#include <stdlib.h>
#include <unistd.h>

bool launch_find_executable(char out[PATH_MAX]) {
    return realpath("/proc/self/exe", out) != NULL;
}

int launch_close_others(posix_spawn_file_actions_t *actions, short *flags) {
    (void)flags;
    return posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

char **launch_environment(void) {
    return environ;
}
