/* Ops that keep every element and change how they are arranged. */
#include "daemon/engine/cpu/plan/op.h"

static void plan_identity(op_context *op) {
    op_result(op, op_input(op, "x"));
}

/* A 0 copies the size of the axis that is as far from the end, or is 1 if there is none. */
static int64_t copied_size(op_context *op, const cpu_tensor *x, size_t rank, size_t axis) {
    if (rank != x->shape.rank && op_opset(op) < 17)
        op_invalid(op, "before ios17, a 0 in `shape` needs the rank to stay the same");
    size_t distance = rank - axis;
    return distance <= x->shape.rank ? (int64_t)x->shape.dims[x->shape.rank - distance] : 1;
}

static cpu_shape requested_shape(op_context *op, const cpu_tensor *x) {
    int64_t sizes[CPU_MAX_RANK];
    size_t rank = op_integers(op, "shape", sizes, CPU_MAX_RANK);
    cpu_shape shape = {0};
    size_t open_axis = rank;
    size_t rest = x->count;
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t size = sizes[axis];
        if (size == -1 && open_axis == rank) {
            open_axis = axis;
            size = 1;
        } else if (size == 0 && x->count > 0) {
            size = copied_size(op, x, rank, axis);
        }
        op_append_dim(op, &shape, size);
        rest /= larger(shape.dims[axis], 1);
    }
    if (open_axis < rank)
        shape.dims[open_axis] = rest;
    return shape;
}

static void plan_reshape(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    bool is_fixed = tensor_is_constant(op_input(op, "shape"));
    cpu_shape shape = is_fixed ? requested_shape(op, x) : op_declared_shape(op, 0);
    op_result(op, op_reshape(op, x, &shape));
}

static void plan_transpose(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    size_t rank = x->shape.rank;
    int64_t axes[CPU_MAX_RANK];
    if (op_integers(op, "perm", axes, CPU_MAX_RANK) != rank ||
        op_axes(op, "perm", rank) != (1U << rank) - 1)
        op_invalid(op, "`perm` must name each of the %zu axes once", rank);
    size_t order[CPU_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        order[axis] = op_wrap_axis(op, "perm", axes[axis], rank);
    op_result(op, op_transpose(op, x, order));
}

const op_row layout_ops[] = {
    {"identity", plan_identity, .only_moves = true},
    {"reshape", plan_reshape, .only_moves = true},
    {"transpose", plan_transpose, .only_moves = true},
    {0},
};
