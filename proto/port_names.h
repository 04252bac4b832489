/* Giving tensors to a model by name: the rules that the library and the broker both apply. */
#pragma once

#include "aneb.pb-c.h"
#include "proto/base/error.h"

typedef struct {
    const char *name;
    Aneb__Role role;
} named_port;

/* A model's ports, however their owner keeps them. */
typedef struct {
    const void *owner;
    size_t count;
    named_port (*at)(const void *owner, size_t index);
} port_names;

/* The port's index, or -1 with an error that lists them all. The search starts at `guess`, so that
 * naming all ports in order takes linear time. */
ptrdiff_t port_names_find(port_names ports, const char *name, size_t guess, error_info *error);

/* The same for a tensor that is given, which it marks in `is_given`. That fails for an output, and
 * for a port that is marked already. */
ptrdiff_t port_names_give(port_names ports, const char *name, size_t guess, bool *is_given,
                          error_info *error);

/* The name of an input that is not marked, or NULL. */
const char *port_names_missing(port_names ports, const bool *is_given);
