/* `aneb-import scan`: what a program's main file alone reveals. */
#pragma once

#include "daemon/mil/mil.h"
#include "import.pb-c.h"

/* *out lives in the program's arena. */
bool scan_program(mil_program *program, Aneb__Scan **out, error_info *error);
