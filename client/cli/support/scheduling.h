/* The options that place an app in the scheduler, for `bench` and `app set`. */
#pragma once

#include "client/cli/support/command.h"

extern const command_option priority_option; /* Its choices are in the order of aneb_priority. */
extern const command_option weight_option;
