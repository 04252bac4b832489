/* What a function costs to run, as far as its shapes tell. A loop's body counts once. */
#pragma once

#include "daemon/mil/mil.h"

typedef struct {
    bool is_known; /* False if a shape that counts has a `?`. */
    /* Two for each multiply-add of the convolutions, matrix products, attention and recurrent ops.
     */
    double flops;
    /* The most bytes that one op reads and writes, with compressed weights at their full size. */
    double working_set_bytes;
    const mil_operation *largest; /* That op, or NULL. */
} function_cost;

function_cost cost_measure(const mil_function *function);

/* Of one op and those in its blocks. An op with a `?` in a shape that counts has none. */
double cost_flops(const mil_operation *operation);
