/* Writes a program as MIL text, the way Apple's compiler writes it. */
#pragma once

#include <stdio.h>

#include "daemon/mil/mil.h"

/* Names must be identifiers, and constants tensors. Flexibility is not written. Scalars are spelt
 * in the dialect of the program's version. A failed write shows in ferror(out). */
void mil_print(const mil_program *program, FILE *out);
