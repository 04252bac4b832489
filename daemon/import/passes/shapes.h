/* Fixes the shapes of a function's flexible inputs. */
#pragma once

#include "daemon/mil/mil.h"
#include "import.pb-c.h"

typedef struct {
    const char *input;
    size_t rank;
    int64_t shape[MIL_MAX_RANK];
} input_shape;

/* Reads "name=1x3x8". A scalar is "name=". Keeps a pointer into `text`, which it changes. */
bool shape_parse(char *text, input_shape *out, error_info *error);

/* The type of input number `input` at its default shape. It keeps its `?` if it has no default. */
mil_type shape_default(const mil_function *function, size_t input);

/* Gives the named inputs these shapes, if they take them, and the others their defaults. */
bool shapes_apply(mil_program *program, mil_function *function, const input_shape *shapes,
                  size_t count, error_info *error);

/* What the input takes, such as "[1, 1..512]" or "[1] or [2]". Call it before shapes_apply(). */
const char *shape_describe(mil_program *program, const mil_function *function, size_t input);

/* The same for the broker, in the program's arena. */
Aneb__ShapeRange *shape_range(mil_program *program, const mil_function *function, size_t input);
