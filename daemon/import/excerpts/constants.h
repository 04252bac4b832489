/* Variables that depend on constants alone. Rewrites slice and transpose weights with ordinary ops,
 * and only what an ANE part ends up reading is ever computed. */
#pragma once

#include "daemon/mil/mil.h"

/* Sets `is_derived` on those of the function's body. Types must have been checked. */
void constants_mark(mil_function *function);

/* A value of that type whose elements are not at hand, as if its weight file were absent. */
mil_value *constants_absent(mil_program *program, const mil_type *type);

/* Gives a derived variable its value, with the cpu engine. It is absent if a weight is. */
bool constants_compute(mil_program *program, const mil_function *function, mil_variable *variable,
                       error_info *error);
