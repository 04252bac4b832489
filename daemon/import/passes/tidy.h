/* The last steps to the one form of MIL that the engines get, and that Apple's compiler takes most
 * reliably. */
#pragma once

#include "daemon/import/passes/ports.h"

/* Drops the ops that no output depends on. */
void tidy_dead_code(mil_program *program, mil_function *function);

/* Makes each output a computed variable of its own, drops dead code, turns inline arguments into
 * named constants, sorts arguments, and gives every variable a name that is unique in the function:
 * its symbol, for a port. It may be run again after further rewrites. */
void tidy_function(mil_program *program, const port_list *ports);

/* Keeps one of each small constant, since a flexible function is planned again at every shape. */
void tidy_repeated_constants(mil_program *program, mil_function *function);
