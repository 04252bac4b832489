/* The messages of a variant's description, in the program's arena. */
#pragma once

#include "daemon/import/split/split.h"
#include "import.pb-c.h"

/* A function with its ports, and no parts yet. */
Aneb__VariantFunction *describe_function(mil_program *program, const port_list *ports);

/* `plan` may be NULL for a part that has no cause. */
Aneb__VariantPart *describe_part(mil_program *program, const split_plan *plan,
                                 const split_part *part);

/* Adds what users are told of the program as a whole. */
void describe_program(const normal_program *normal, Aneb__VariantDescription *out);

/* Adds what the broker needs to know of the verdicts that could change a split. */
void describe_assumptions(const split_plan *plan, Aneb__VariantDescription *out);
