/* Where a Neural Engine compiles a program and gives wrong numbers. */
#pragma once

#include "daemon/mil/mil.h"
#include "tests/standin/controls.h"

/* Rewrites a program that has been admitted, so that the cpu engine makes the target's mistakes. */
void flaws_add(mil_program *program, const controls *given);
