/* The ports of a compiled program, laid out and numbered as awkwardly as Apple does it. */
#pragma once

#include "daemon/mil/mil.h"

enum {
    SIDE_INPUT,
    SIDE_OUTPUT,
    SIDE_COUNT
};

enum {
    PORT_AXES = 5, /* Batch, depth, channel, height, width. */
    PORT_DROPPED = -1
};

typedef struct {
    char *name;
    long symbol; /* Counted over all procedures, or PORT_DROPPED for an input that nothing reads. */
    bool is_scalar;
    tensor_layout padded; /* Always of PORT_AXES, with rows padded to 64 bytes. */
} port;

/* Ports are in the order of the text. Symbols and procedures are numbered the other way. */
typedef struct {
    char *name;
    size_t function; /* Its place in the text. */
    size_t counts[SIDE_COUNT];
    port *ports[SIDE_COUNT];
} procedure;

typedef struct {
    size_t count;
    procedure *procedures; /* By procedure ID. */
} procedure_list;

void procedures_describe(const mil_program *program, procedure_list *out);
void procedures_clear(procedure_list *list);

size_t port_bytes(const port *described);
