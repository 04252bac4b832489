/* Reads a Core ML model's description, which a package and a compiled model both hold. */
#pragma once

#include "coreml.pb-c.h"
#include "daemon/mil/mil.h"

enum {
    COLOR_GRAY = 10,
    COLOR_RGB = 20,
    COLOR_BGR = 30,
    COLOR_GRAY_FLOAT = 40
};

/* What is said of one function, or else of the model as a whole. It points into `description`. */
Coreml__FunctionDescription description_of(const Coreml__Description *description,
                                           const char *function);

/* Sets the function's declared inputs and outputs. */
void description_read_features(mil_program *program, mil_function *function,
                               const Coreml__Description *description);

void description_read_metadata(mil_program *program, const Coreml__Description *description);

/* Takes the labels from the function's `classify` op, if it has one. */
void description_find_labels(mil_function *function);

/* An empty list of labels, and ways to add to it. */
mil_value *labels_new(mil_program *program);
void labels_add_text(mil_program *program, mil_value *labels, const char *text, size_t length);
void labels_add_number(mil_program *program, mil_value *labels, int64_t number);
