/* Whether another process is still there, which each system tells in its own way. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False once it has exited, even if its parent has not collected it yet. */
bool process_is_running(pid_t pid);
