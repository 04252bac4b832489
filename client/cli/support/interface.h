/* Reads and shows a model's declared interface: the JSON of docs/models.md. It may be NULL. */
#pragma once

#include <jansson.h>

#include "proto/base/tensor.h"

/* The colour order if the port is an image, else NULL. `side` is "inputs" or "outputs". */
const char *interface_color(const json_t *interface, const char *side, const char *port);

/* False unless the port is an optional input. */
bool interface_default(const json_t *interface, const char *port, double *out);

/* If the port holds a classifier's probabilities: the likeliest few as a new list of objects with
 * "label" and "probability". Else NULL. */
json_t *interface_top_labels(const json_t *interface, const char *port, tensor_dtype dtype,
                             const void *data, size_t count);

void interface_print_top_labels(const json_t *top);

/* These print nothing where the model states nothing beyond its ports. */
void interface_print_metadata(const json_t *interface);
void interface_print_features(const json_t *interface);
