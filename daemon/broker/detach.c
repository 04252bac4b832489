#include "daemon/broker/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "daemon/os/log.h"
#include "daemon/os/process.h"

/* Marks the second anebd, and holds the descriptor on which the first awaits one byte. */
#define PARENT_VARIABLE "ANEBD_PARENT_DESCRIPTOR"

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS has no header for it. */

static bool spawn_self(char **arguments, int parent, pid_t *child) {
    char program[PATH_MAX];
    size_t size = sizeof program;
    char number[16];
    snprintf(number, sizeof number, "%d", parent);
    if (uv_exepath(program, &size) != 0 || setenv(PARENT_VARIABLE, number, 1) != 0)
        return false;
    errno = posix_spawn(child, program, NULL, NULL, arguments, environ);
    return errno == 0;
}

bool detach_begin(char **arguments, int *parent, error_info *error) {
    /* The daemon serves every app, so it must not run as meekly as the one that started it. */
    process_restore_priority(getpid());
    const char *number = getenv(PARENT_VARIABLE);
    if (number) {
        *parent = (int)strtol(number, NULL, 10);
        unsetenv(PARENT_VARIABLE);
        setsid();
        return true;
    }
    int ends[2];
    pid_t child;
    if (pipe(ends) != 0 || fcntl(ends[0], F_SETFD, FD_CLOEXEC) != 0 ||
        !spawn_self(arguments, ends[1], &child))
        return FAIL_SYSTEM(error, "cannot detach");
    process_restore_priority(child);
    close(ends[1]);
    char ready;
    _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool detach_announce(int parent) {
    return write(parent, "", 1) == 1 && close(parent) == 0;
}

bool detach_finish(int parent, error_info *error) {
    int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0 || chdir("/") != 0)
        return FAIL_SYSTEM(error, "cannot detach");
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
    if (process_is_throttled())
        log_write(LOG_LEVEL_WARNING,
                  "the app that started this daemon left it at a low priority, which slows every "
                  "app; run `aneb stop`, then `aneb service install`");
    detach_announce(parent);
    return true;
}
