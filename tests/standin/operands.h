/* Small questions about an op's operands. */
#pragma once

#include "daemon/mil/mil.h"

/* Whether it is known at compile time: a constant, or a compressed one. */
bool is_constant(const mil_variable *variable);

/* Element `index` of a constant operand, or `otherwise` if the op has no such thing. */
int64_t operand_integer(const mil_operation *operation, const char *name, size_t index,
                        int64_t otherwise);

/* The operand `axis`, counted from the front of `subject`. */
int64_t operand_axis(const mil_operation *operation, const mil_variable *subject,
                     int64_t otherwise);

/* The size of an axis, where 0 is the last. It is 1 for an axis that the tensor lacks. */
int64_t size_from_last(const mil_variable *variable, size_t axis);

/* Whether it is a conv whose kernel is 16 by 16. */
bool has_square_16_kernel(const mil_operation *operation);
