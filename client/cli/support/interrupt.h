/* Ctrl-C, for the commands that have something to finish first. The others simply die of it, which
 * the daemon takes as any other disconnection. */
#pragma once

#include <stdbool.h>

/* From now on, the first SIGINT or SIGTERM is only noted. A second one ends the program. */
void interrupt_catch(void);

bool interrupted(void);
