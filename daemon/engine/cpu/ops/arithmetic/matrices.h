/* A tensor as the BLAS reads it: a batch of matrices, each on its last two axes. */
#pragma once

#include "daemon/engine/cpu/kernels/gemm.h"
#include "daemon/engine/cpu/plan/op.h"

typedef struct {
    cpu_view starts; /* Over the batch's axes. */
    size_t rows;
    size_t columns;
    size_t stride;
    bool is_transposed;
} matrix_batch;

/* The axes before the last two. */
cpu_shape batch_shape(const cpu_tensor *x);

/* Describes x, transposed if asked, with its batch broadcast to `batch`. Returns the tensor to give
 * the step: where x is a transposition or a slice that the BLAS can read in place, its source. */
const cpu_tensor *op_matrices(op_context *op, const cpu_tensor *x, bool transposes,
                              const cpu_shape *batch, matrix_batch *out);

/* For a matmul whose x is softmax(scale * matmul(q, k) + mask), as older opsets and masked programs
 * spell attention: its result, computed without ever holding all the scores. Otherwise NULL. */
const cpu_tensor *op_fuse_attention(op_context *op, const cpu_tensor *value, bool transpose_value);

static inline gemm_matrix matrix_at(const matrix_batch *batch, const float *words, size_t index) {
    return (gemm_matrix){words + view_locate(&batch->starts, index), batch->stride,
                         batch->is_transposed};
}
