/* A cache of keys and values is a large input, of which an eval reads a part and changes a few
 * rows. So the planner knows such a tensor as its port with patches laid over it. A slice is read
 * from the port and the patches, and an output is stored by writing the patches last of all.
 *
 * As in origins.h, this is a short cut: the whole tensor is computed if anything else reads it. */
#pragma once

#include "daemon/engine/cpu/plan/op.h"

/* A slice with a stride of 1: where it starts along each axis of its tensor, and its size. */
typedef struct {
    cpu_shape shape;
    size_t starts[CPU_MAX_RANK];
} cpu_box;

/* x is what the maps load from the port, and would store to one like it. */
void op_note_port(op_context *op, const cpu_tensor *x, const cpu_tensor *port, map_kernel *load,
                  map_kernel *store);

/* `out` is x with `update` written over the box. `offset`, here and below, is NULL or an int32 that
 * moves the box by that many elements of x, and keeps it inside. */
void op_note_patch(op_context *op, const cpu_tensor *out, const cpu_tensor *x, const cpu_box *box,
                   const cpu_tensor *offset, const cpu_tensor *update);

/* The box of x, if it is best read from a port. Otherwise NULL. */
const cpu_tensor *op_read_patched(op_context *op, const cpu_tensor *x, const cpu_box *box,
                                  const cpu_tensor *offset);

/* The input port that x is, with at least one patch. Otherwise NULL. */
const cpu_tensor *tensor_patched_port(const cpu_tensor *x);

/* Stores such a tensor. If the two ports have one buffer, only the patches are written. */
void op_store_patched(op_context *op, const cpu_tensor *x, const cpu_tensor *port);
