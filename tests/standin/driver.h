/* Apple's driver: load slots and evals. */
#pragma once

#include "tests/standin/compiler.h"
#include "tests/standin/ports.h"
#include "tests/standin/surface.h"

enum {
    REQUEST_MAX_SURFACES = 255
};

typedef struct {
    size_t procedure;
    size_t counts[SIDE_COUNT];
    long symbols[SIDE_COUNT][REQUEST_MAX_SURFACES];
    IOSurfaceRef surfaces[SIDE_COUNT][REQUEST_MAX_SURFACES];
} driver_request;

typedef struct {
    procedure_list procedures;
    program_traits traits;
    double generation; /* The control `forget` when it was loaded. */
    struct arithmetic *arithmetic;
} driver_program;

/* The source must have a compiled copy. NULL after a fault. */
driver_program *driver_load(const model_source *source, fault *out);
void driver_unload(driver_program *program);

/* A program of NULL is one that is not loaded. */
bool driver_evaluate(driver_program *program, const driver_request *request, fault *out);
