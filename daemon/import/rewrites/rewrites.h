/* Writes what a target refuses or gets wrong with ops that it takes. */
#pragma once

#include "daemon/import/target/rules.h"

/* Told of each op that has gone, with the rule that was against it. */
typedef void rewrite_listener(const mil_operation *operation, const target_rule *rule,
                              void *context);

/* Constants must be marked, and the ops' parameters at hand. The function is left untidy. */
void rewrites_apply(mil_program *program, mil_function *function, const target *chip,
                    rewrite_listener *listener, void *context);

/* From precision.c: makes float32 ops float16, where that changes no result, or else where the user
 * allows it. */
void precision_halve(mil_program *program, mil_function *function, bool halves_arithmetic);

/* From merge.c: where rewrites have made the same op twice, keeps the first. */
void merge_repeats(mil_program *program, mil_function *function);
