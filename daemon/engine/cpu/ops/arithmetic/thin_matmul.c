/* A product with only a few vectors does little but wait for its weights, and the BLAS would want
 * them as floats. Kept in float16, they are half as much to read, and to store. */
#include <string.h>

#include "daemon/engine/cpu/kernels/vector.h"
#include "daemon/engine/cpu/ops/arithmetic/matrices.h"
#include "proto/base/half.h"

enum {
    MOST_VECTORS = 16,
    LEAST_WEIGHTS = 1024,
    WEIGHTS_PER_NANOSECOND = 8
};

typedef struct {
    size_t vectors;
    size_t depth;
    size_t columns;
    size_t panel_halves;
} thin_product;

static void pack_panels(const kernel_call *call) {
    const thin_product *p = call->parameters;
    for (size_t index = call->first; index < call->end; index++) {
        uint16_t *panel = (uint16_t *)call->outputs[0] + index * p->panel_halves;
        size_t first = index * PANEL_COLUMNS;
        memset(panel, 0, p->panel_halves * sizeof *panel);
        for (size_t column = 0; column < smaller(PANEL_COLUMNS, p->columns - first); column++) {
            const float *weights = (const float *)call->inputs[0] + (first + column) * p->depth;
            for (size_t at = 0; at < p->depth; at += PANEL_RUN)
                halves_from_floats(panel + at * PANEL_COLUMNS + column * PANEL_RUN, weights + at,
                                   smaller(PANEL_RUN, p->depth - at));
        }
    }
}

static void multiply_panels(const kernel_call *call) {
    const thin_product *p = call->parameters;
    const row_kernels *rows = vector_kernels()->rows;
    float *out = call->outputs[0];
    for (size_t index = call->first; index < call->end; index++) {
        float sums[MOST_VECTORS * PANEL_COLUMNS];
        size_t first = index * PANEL_COLUMNS;
        rows->multiply_panel(sums, call->inputs[0], p->vectors, p->depth,
                             (const uint16_t *)call->inputs[1] + index * p->panel_halves);
        for (size_t row = 0; row < p->vectors; row++) {
            for (size_t column = 0; column < smaller(PANEL_COLUMNS, p->columns - first); column++)
                out[row * p->columns + first + column] = sums[row * PANEL_COLUMNS + column];
        }
    }
}

/* vectors * transpose(weights) */
static const cpu_tensor *multiply(op_context *op, const cpu_tensor *vectors,
                                  const cpu_tensor *weights) {
    /* The packing is told nothing of the vectors, so that all shapes of a program share it. */
    thin_product p = {0, vectors->shape.dims[1], weights->shape.dims[0]};
    p.panel_halves = round_up(p.depth, PANEL_RUN) * PANEL_COLUMNS;
    size_t count = divide_up(p.columns, PANEL_COLUMNS);
    const cpu_tensor *panels =
        op_tensor(op, MIL_INT32, &(cpu_shape){2, {count, p.panel_halves / 2}});
    op_add_step(op, &(op_step){pack_panels, PARAMETERS(p), .inputs = {weights}, .outputs = {panels},
                               .tasks = count});
    p.vectors = vectors->shape.dims[0];
    const cpu_tensor *out = op_tensor(op, MIL_FP32, &(cpu_shape){2, {p.vectors, p.columns}});
    op_add_step(
        op, &(op_step){multiply_panels, PARAMETERS(p), .inputs = {vectors, panels},
                       .outputs = {out}, .tasks = count,
                       .cost = weights->count * divide_up(p.vectors, 3) / WEIGHTS_PER_NANOSECOND});
    return out;
}

static bool suits(const cpu_tensor *weights, const cpu_tensor *vectors, size_t depth) {
    return weights->dtype == MIL_FP16 && tensor_is_constant(weights) &&
           weights->count >= LEAST_WEIGHTS && depth >= PANEL_RUN && vectors->count > 0 &&
           vectors->count <= MOST_VECTORS * depth;
}

const cpu_tensor *op_thin_matmul(op_context *op, const cpu_tensor *a, bool transpose_a,
                                 const cpu_tensor *b, bool transpose_b) {
    size_t depth = a->shape.dims[a->shape.rank - 1 - transpose_a];
    bool weights_are_first = !suits(b, a, depth);
    bool is_batch = shape_span(&a->shape, 0, a->shape.rank - 2) != 1 ||
                    shape_span(&b->shape, 0, b->shape.rank - 2) != 1;
    if (is_batch || (weights_are_first && !suits(a, b, depth)))
        return NULL;
    const cpu_tensor *first = op_one_matrix(op, a, transpose_a);
    const cpu_tensor *second = op_one_matrix(op, b, !transpose_b);
    if (weights_are_first)
        return op_one_matrix(op, multiply(op, second, first), true);
    return multiply(op, first, second);
}
