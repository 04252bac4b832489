/* Programs whose inputs have a `?`. One is read once, and then planned in memory for each set of
 * shapes. Those fits share its constants and working memory, and it goes with the last of them.
 * All calls come from one thread. */
#pragma once

#include "daemon/engine/cpu/program.h"
#include "daemon/engine/variant.h"

typedef struct flexible_program flexible_program;

/* Plans the variant's one function for its inputs' shapes. */
bool flexible_fit(const variant *fit, flexible_program **shared, cpu_program **out,
                  error_info *error);

/* In place of cpu_program_free(). */
void flexible_unfit(flexible_program *shared, cpu_program *program);

/* The constants of all of them. */
uint64_t flexible_bytes(void);
