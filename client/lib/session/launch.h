/* Starts a daemon for a client that found none. */
#pragma once

#include <limits.h>
#include <spawn.h>

#include "proto/base/error.h"

/* Runs `anebd --detach` to its end, and returns false if it could not be run. If it ran and
 * complained, `error` is set all the same. The paths are as in aneb_connect_options. */
bool launch_daemon(const char *socket, const char *cache_dir, error_info *error);

/* From the platform's file: this program's own path, with links resolved. */
bool launch_find_executable(char out[PATH_MAX]);

/* From the platform's file: keeps every descriptor above the standard three from the child.
 * Returns 0 or an errno value. */
int launch_close_others(posix_spawn_file_actions_t *actions, short *flags);

/* From the platform's file, because a macOS library cannot name `environ`. */
char **launch_environment(void);
