/* Reads the parameters of an op whose types are checked and whose defaults are written out. */
#pragma once

#include "daemon/mil/mil.h"

/* Element `index` of a constant operand, or `otherwise` if there is no such thing at hand. */
double operand_number(const mil_operation *operation, const char *name, size_t index,
                      double otherwise);
int64_t operand_integer(const mil_operation *operation, const char *name, size_t index);

/* Whether the operand is that string, in any case. */
bool operand_is(const mil_operation *operation, const char *name, const char *text);

/* The operand `axis`, counted from the front of the op's first result, or of `x` if it has one. */
size_t operand_axis(const mil_operation *operation);

/* `distance` is 1 for the last axis. 1 if there is no such axis, or no variable. */
int64_t size_from_end(const mil_variable *variable, size_t distance);

/* Whether the op's name is in a list whose names each have a space on both sides. */
bool operation_among(const mil_operation *operation, const char *names);

/* The tensors that a variable was joined from along that axis, or NULL. */
const mil_argument *pieces_along(const mil_variable *variable, size_t axis);

/* An index vector is often joined from constants and one element that varies. This gives the piece
 * that holds an element, or the vector itself, and the element's index there. */
mil_variable *piece_holding(mil_variable *vector, size_t *index);

/* What a slice takes along one axis. */
typedef struct {
    int64_t start; /* MIL_UNKNOWN if it is not known until the program runs. */
    int64_t count; /* Also, unless the axis is squeezed. */
    int64_t stride;
} slice_range;

/* For slice_by_index, slice_by_size and slice_update. */
slice_range operand_range(const mil_operation *operation, size_t axis);

/* One spatial axis of a conv or pool. */
typedef struct {
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t before; /* Padding. */
    int64_t after;
} window_range;

/* `axis` is among those of `x`, so 2 or more. */
window_range operand_window(const mil_operation *operation, size_t axis);
