#include "client/lib/session/launch.h"

#include <crt_externs.h>
#include <libproc.h>
#include <unistd.h>

bool launch_find_executable(char out[PATH_MAX]) {
    return proc_pidpath(getpid(), out, PATH_MAX) > 0;
}

int launch_close_others(posix_spawn_file_actions_t *actions, short *flags) {
    (void)actions;
    *flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
    return 0;
}

char **launch_environment(void) {
    return *_NSGetEnviron();
}
