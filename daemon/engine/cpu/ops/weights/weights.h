/* Constant weights stay as small as they came, in panels (kernels/panels.h), which products and
 * gathers read. */
#pragma once

#include "daemon/engine/cpu/kernels/panels.h"
#include "daemon/engine/cpu/plan/origins.h"

/* How a constexpr op's result follows from codes. Each part that is there is constant, and is seen
 * as a matrix: its first axis by all the others. Those of the last three stand for equal blocks. */
typedef struct coded_weights {
    size_t rows;
    size_t columns;
    const cpu_tensor *codes; /* From op_stored_bytes(). */
    size_t bits;
    bool is_signed;
    const cpu_tensor *palettes; /* [blocks of rows, 2^bits], or NULL. */
    const cpu_tensor *scales;   /* Floats, or NULL. */
    const cpu_tensor *offsets;  /* Floats in the shape of the scales, or NULL. */
} coded_weights;

typedef struct {
    const cpu_tensor *panels; /* [batch, panels, words] */
    panel_format format;
    size_t columns;
} packed_weights;

/* packing.c. Packs a constant batch of matrices, each of which is [depth, columns], or the other
 * way round if `is_turned`. False if they are no constant floats, or too small for it to pay. */
bool op_pack(op_context *op, const cpu_tensor *weights, bool is_turned, packed_weights *out);

/* products.c. If one operand can be packed and the other is not constant: a * b, in any shape.
 * Otherwise NULL. The shapes are known to multiply. */
const cpu_tensor *op_packed_matmul(op_context *op, const cpu_tensor *a, bool transpose_a,
                                   const cpu_tensor *b, bool transpose_b);

/* products.c. If the table is a matrix that is smaller packed: its rows at those places, in any
 * shape, with zeros for a place out of range. Otherwise NULL. */
const cpu_tensor *op_packed_gather(op_context *op, const cpu_tensor *table,
                                   const cpu_tensor *places);
