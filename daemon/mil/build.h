/* Makes the parts of a program: for the readers of text and packages, and for rewrites. Strings
 * that are passed in are kept, not copied. */
#pragma once

#include "daemon/mil/mil.h"

/* Where new parts go. */
typedef struct {
    mil_program *program;
    mil_function *function;
} mil_builder;

/* Copies `file_name`. */
mil_program *mil_program_new(const char *file_name);

/* Adds an empty function, unless its name is taken or there are too many. */
bool mil_add_function(mil_builder *builder, const char *name, const char *opset,
                      mil_position position, error_info *error);

void mil_set_opset(mil_function *function, const char *opset);

/* The record of the function's input number `input`, made if need be. All inputs must be there. */
mil_flexibility *mil_flexibility_of(mil_builder *builder, size_t input);

mil_variable *mil_variable_new(mil_builder *builder, const char *name, const mil_type *type);

/* A nameless variable that holds the value. */
mil_variable *mil_inline_new(mil_builder *builder, mil_value *value);

/* A tensor of fixed shape, zero-filled; *data is for writing its elements. */
mil_value *mil_tensor_new(mil_program *program, const mil_type *type, void **data);

/* Points the value at a record of a weight file. `path` is as the program has it. */
bool mil_value_set_blob(mil_program *program, mil_value *value, const char *path, uint64_t offset,
                        error_info *error);

/* It is in no block yet. */
mil_operation *mil_operation_new(mil_builder *builder, const char *name, mil_position position);

/* Adds an argument without variables. The pointer holds until the next argument is added. */
mil_argument *mil_add_argument(mil_builder *builder, mil_operation *operation, const char *name);
void mil_bind(mil_builder *builder, mil_argument *argument, mil_variable *variable);

void mil_add_output(mil_builder *builder, mil_operation *operation, mil_variable *variable);
void mil_append(mil_builder *builder, mil_block *block, mil_operation *operation);

/* Whether an attribute of that name means anything to the op. */
bool mil_keeps_attribute(const mil_operation *operation, const char *name, size_t length);

/* Checks the form of an op that has been read, counts it, and moves a `const`'s value from its
 * argument to its output. */
bool mil_finish_operation(mil_program *program, mil_operation *operation, size_t max_operations,
                          error_info *error);
