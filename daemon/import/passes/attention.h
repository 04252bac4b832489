/* The Neural Engine ignores the mask of scaled_dot_product_attention and gives no error. */
#pragma once

#include "daemon/mil/mil.h"

/* Writes each attention that has a mask as matmul, add, softmax, matmul. Types must have been
 * inferred. One whose head size is still `?` is left, and no engine takes that program. */
bool attention_spell_out(mil_program *program, mil_function *function, error_info *error);
