/* What --help prints. */
#pragma once

#include <stdio.h>

#include "client/cli/support/command.h"

void help_overview(FILE *out);
void help_command(const command *about);
