/* `anebd --detach`: the command starts a second anebd in the background, and ends once that one is
 * listening. It does not fork, because Apple's frameworks are unsafe in a child without an exec. */
#pragma once

#include "proto/base/error.h"

/* In the command, this does not return unless it fails. In the second anebd, it gives the
 * descriptor for the calls below. */
bool detach_begin(char **arguments, int *parent, error_info *error);

/* Tells the command that a daemon is listening. */
bool detach_announce(int parent);

/* The same, after letting go of the terminal or pipes, and the folder, of whoever ran it. */
bool detach_finish(int parent, error_info *error);
