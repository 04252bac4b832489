/* Matrix products. */
#include <string.h>

#include "daemon/engine/cpu/ops/arithmetic/matrices.h"
#include "daemon/engine/cpu/ops/weights/weights.h"

typedef struct {
    matrix_batch a;
    matrix_batch b;
    size_t parts; /* Tasks for each product. */
} product;

cpu_shape batch_shape(const cpu_tensor *x) {
    cpu_shape shape = x->shape;
    shape.rank -= 2;
    return shape;
}

/* The BLAS needs one axis adjacent, and the other's stride to clear it. */
static bool fit_strides(matrix_batch *matrices, ptrdiff_t row_stride, ptrdiff_t column_stride) {
    size_t rows = matrices->rows;
    size_t columns = matrices->columns;
    matrices->is_transposed = columns > 1 && column_stride != 1;
    size_t lines = matrices->is_transposed ? columns : rows;
    size_t length = larger(matrices->is_transposed ? rows : columns, 1);
    ptrdiff_t stride = matrices->is_transposed ? column_stride : row_stride;
    matrices->stride = lines > 1 ? (size_t)stride : length;
    return (lines <= 1 || stride >= (ptrdiff_t)length) &&
           (!matrices->is_transposed || rows <= 1 || row_stride == 1);
}

static bool describe(const cpu_view *view, bool transposes, const cpu_shape *batch,
                     matrix_batch *out) {
    size_t batch_rank = view->shape.rank - 2;
    size_t row_axis = batch_rank + transposes;
    size_t column_axis = batch_rank + !transposes;
    *out = (matrix_batch){.starts = {.shape = *batch, .offset = view->offset},
                          .rows = view->shape.dims[row_axis],
                          .columns = view->shape.dims[column_axis]};
    for (size_t axis = 0; axis < batch_rank; axis++) {
        if (view->shape.dims[axis] > 1)
            out->starts.strides[batch->rank - batch_rank + axis] = view->strides[axis];
    }
    return fit_strides(out, view->strides[row_axis], view->strides[column_axis]);
}

const cpu_tensor *op_matrices(op_context *op, const cpu_tensor *x, bool transposes,
                              const cpu_shape *batch, matrix_batch *out) {
    cpu_view view;
    const cpu_tensor *source = op_source(op, x, &view);
    if (describe(&view, transposes, batch, out))
        return source;
    view = view_dense(&x->shape);
    describe(&view, transposes, batch, out);
    return x;
}

static void multiply(const kernel_call *call) {
    const product *p = call->parameters;
    /* Run whole, as it is without the pool, a product need not be cut. */
    size_t parts = call->first % p->parts || call->end % p->parts ? p->parts : 1;
    for (size_t task = call->first; task < call->end; task += p->parts / parts) {
        size_t index = task / p->parts;
        gemm_problem problem = {
            .rows = p->a.rows,
            .columns = p->b.columns,
            .depth = p->a.columns,
            .a = matrix_at(&p->a, call->inputs[0], index),
            .b = matrix_at(&p->b, call->inputs[1], index),
            .c = (float *)call->outputs[0] + index * p->a.rows * p->b.columns,
            .c_stride = p->b.columns,
            .scale = 1,
        };
        gemm_part(&problem, task % p->parts, parts);
    }
}

/* Products of integers must be exact, so they are summed as integers, one term at a time. */
static void multiply_integers(const kernel_call *call) {
    const product *p = call->parameters;
    size_t columns = p->b.columns;
    for (size_t task = call->first; task < call->end; task++) {
        size_t row = task % p->a.rows;
        const uint32_t *a = call->inputs[0];
        const uint32_t *b = call->inputs[1];
        a += view_locate(&p->a.starts, task / p->a.rows);
        b += view_locate(&p->b.starts, task / p->a.rows);
        for (size_t column = 0; column < columns; column++) {
            uint32_t sum = 0;
            for (size_t i = 0; i < p->a.columns; i++)
                sum += a[p->a.is_transposed ? i * p->a.stride + row : row * p->a.stride + i] *
                       b[p->b.is_transposed ? column * p->b.stride + i : i * p->b.stride + column];
            ((uint32_t *)call->outputs[0])[task * columns + column] = sum;
        }
    }
}

static const cpu_tensor *as_floats(op_context *op, const cpu_tensor *x) {
    return tensor_is_float(x) ? x : op_cast(op, x, MIL_FP32);
}

/* A batch of matrices that all meet the same second one is one tall matrix. */
static const cpu_tensor *stack_rows(op_context *op, const cpu_tensor *a, bool transpose_a,
                                    const cpu_tensor *b) {
    size_t last = a->shape.rank - 1;
    if (transpose_a || shape_span(&b->shape, 0, b->shape.rank - 2) != 1 ||
        shape_span(&a->shape, 0, last - 1) == 1)
        return a;
    return op_reshape(op, a,
                      &(cpu_shape){2, {shape_span(&a->shape, 0, last), a->shape.dims[last]}});
}

static cpu_shape common_batch(op_context *op, const cpu_tensor *a, const cpu_tensor *b) {
    cpu_shape first = batch_shape(a);
    cpu_shape second = batch_shape(b);
    return op_broadcast_shape(op, &first, &second);
}

static void add_products(op_context *op, const cpu_tensor *a, bool transpose_a, const cpu_tensor *b,
                         bool transpose_b, const cpu_tensor *out) {
    cpu_shape batch = common_batch(op, a, b);
    product p;
    op_step step = {multiply, PARAMETERS(p), .outputs = {out}};
    step.inputs[0] = op_matrices(op, a, transpose_a, &batch, &p.a);
    step.inputs[1] = op_matrices(op, b, transpose_b, &batch, &p.b);
    size_t count = shape_count(&batch);
    uint64_t cost = gemm_cost(p.a.rows, p.b.columns, p.a.columns);
    p.parts = gemm_parts(count, cost);
    step.tasks = count * p.parts;
    step.cost = count * cost;
    if (!tensor_is_float(out)) {
        step.kernel = multiply_integers;
        step.tasks = count * p.a.rows;
        step.cost = out->count * (p.a.columns + 1);
    }
    op_add_step(op, &step);
}

const cpu_tensor *op_matmul(op_context *op, const cpu_tensor *a, bool transpose_a,
                            const cpu_tensor *b, bool transpose_b) {
    op_require_rank(op, "x", a, 2, CPU_MAX_RANK);
    op_require_rank(op, "y", b, 2, CPU_MAX_RANK);
    if (tensor_is_float(a) || tensor_is_float(b)) {
        a = as_floats(op, a);
        b = as_floats(op, b);
    }
    const size_t *first = a->shape.dims + a->shape.rank - 2;
    const size_t *second = b->shape.dims + b->shape.rank - 2;
    if (first[!transpose_a] != second[transpose_b])
        op_invalid(op, "shapes %s and %s do not multiply: %zu columns meet %zu rows",
                   shape_text(&a->shape).text, shape_text(&b->shape).text, first[!transpose_a],
                   second[transpose_b]);
    cpu_shape shape = common_batch(op, a, b);
    op_append_dim(op, &shape, (int64_t)first[transpose_a]);
    op_append_dim(op, &shape, (int64_t)second[!transpose_b]);
    const cpu_tensor *out = op_tensor(op, a->dtype, &shape);
    const cpu_tensor *faster = op_packed_matmul(op, a, transpose_a, b, transpose_b);
    if (faster)
        return op_retype(op, op_reshape(op, faster, &shape), out->dtype);
    add_products(op, stack_rows(op, a, transpose_a, b), transpose_a, b, transpose_b, out);
    return out;
}

static const cpu_tensor *without_axis(op_context *op, const cpu_tensor *x, size_t from_end) {
    cpu_shape shape = x->shape;
    shape.dims[shape.rank - from_end] = shape.dims[shape.rank - 1];
    shape.rank--;
    return op_reshape(op, x, &shape);
}

/* As in NumPy, a vector is a row on the left and a column on the right, and that axis goes. */
static void plan_matmul(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    const cpu_tensor *y = op_input(op, "y");
    bool x_is_vector = x->shape.rank == 1;
    bool y_is_vector = y->shape.rank == 1;
    bool transpose_x = op_flag(op, "transpose_x") && !x_is_vector;
    bool transpose_y = op_flag(op, "transpose_y") && !y_is_vector;
    if (x_is_vector)
        x = op_reshape(op, x, &(cpu_shape){2, {1, x->count}});
    if (y_is_vector)
        y = op_reshape(op, y, &(cpu_shape){2, {y->count, 1}});
    const cpu_tensor *out =
        transpose_x || y_is_vector ? NULL : op_fuse_attention(op, y, transpose_y);
    if (!out)
        out = op_matmul(op, x, transpose_x, y, transpose_y);
    /* From ios17 a constant operand may have another type, and the result has the other's. */
    bool follows_y = x->dtype != y->dtype && mil_constant_operand(op_operation(op), "x");
    out = op_cast(op, out, follows_y ? y->dtype : x->dtype);
    if (x_is_vector)
        out = without_axis(op, out, 2);
    op_result(op, y_is_vector ? without_axis(op, out, 1) : out);
}

static void plan_linear(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    const cpu_tensor *weight = op_input(op, "weight");
    const cpu_tensor *bias = op_optional(op, "bias");
    op_require_rank(op, "x", x, 1, CPU_MAX_RANK);
    op_require_rank(op, "weight", weight, 2, 2);
    bool is_vector = x->shape.rank == 1;
    if (is_vector)
        x = op_reshape(op, x, &(cpu_shape){2, {1, x->count}});
    const cpu_tensor *out = op_matmul(op, x, false, weight, true);
    if (bias) {
        op_require_shape(op, "bias", bias, &(cpu_shape){1, {weight->shape.dims[0]}});
        if (tensor_is_float(out))
            out = op_apply(op, MAP_ADD, out, as_floats(op, bias));
        else
            out = op_apply(op, MAP_INTEGER_ADD, out, op_cast(op, bias, MIL_INT32));
    }
    op_result(op, is_vector ? without_axis(op, out, 2) : out);
}

/* MIL has one equation, "nchw,nwhu->nchu" in any letters, with or without the batch axis n. */
static void check_equation(op_context *op, size_t rank) {
    const char *pattern = rank == 4 ? "nchw,nwhu->nchu" : "chw,whu->chu";
    const char *equation = op_string(op, "equation");
    bool matches = strlen(equation) == strlen(pattern);
    if (rank == 3 && strlen(equation) == strlen("nchw,nwhu->nchu")) {
        pattern = "nchw,nwhu->nchu";
        matches = true;
    }
    for (size_t i = 0; matches && pattern[i]; i++)
        matches = strchr(equation, equation[i]) - equation == strchr(pattern, pattern[i]) - pattern;
    if (!matches)
        op_unsupported(op, "its equation \"%s\" is not of the form \"%s\"", equation, pattern);
}

static void plan_einsum(op_context *op) {
    size_t count;
    const cpu_tensor *const *values = op_inputs(op, "values", &count);
    if (count != 2)
        op_invalid(op, "`values` must be two tensors, not %zu", count);
    size_t rank = values[0]->shape.rank;
    op_require_rank(op, "values", values[0], 3, 4);
    op_require_rank(op, "values", values[1], rank, rank);
    check_equation(op, rank);
    const size_t *order = rank == 4 ? (const size_t[]){0, 2, 1, 3} : (const size_t[]){1, 0, 2};
    const cpu_tensor *a = op_transpose(op, values[0], order);
    const cpu_tensor *b = op_transpose(op, values[1], order);
    op_result(op, op_transpose(op, op_matmul(op, a, false, b, false), order));
}

const op_row matmul_ops[] = {
    {"matmul", .plan = plan_matmul},
    {"linear", .plan = plan_linear},
    {"einsum", .plan = plan_einsum},
    {0},
};
