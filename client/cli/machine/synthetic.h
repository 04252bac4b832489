/* The programs that `aneb profile` measures: chains of square layers with random weights. */
#pragma once

#include <aneb.h>

#include "proto/base/error.h"

typedef enum {
    LAYER_CONV,      /* 1x1, in float16. */
    LAYER_MATMUL,    /* The same arithmetic. */
    LAYER_CONV_INT8, /* With int8 weights, and int8 activations between layers. */
} layer_kind;

typedef struct {
    layer_kind kind;
    int channels;
    int columns;
    int layers;
} synthetic_shape;

typedef struct {
    char *text;
    aneb_weights *weights;
    aneb_source *source;
} synthetic_program;

/* Each seed gives another program. Free it whether or not this succeeds. */
bool synthetic_create(synthetic_program *program, synthetic_shape shape, uint64_t seed,
                      error_info *error);
void synthetic_free(synthetic_program *program);

/* A multiply and an add count as two. */
double synthetic_operations(synthetic_shape shape);
