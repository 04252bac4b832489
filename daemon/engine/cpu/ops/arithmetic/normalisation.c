/* softmax, and the norms that centre and scale. */
#include "daemon/engine/cpu/kernels/vector.h"
#include "daemon/engine/cpu/plan/op.h"

typedef struct {
    size_t length;
    float epsilon;
} row_parameters;

static void softmax_rows(const kernel_call *call) {
    const row_kernels *rows = vector_kernels()->rows;
    size_t length = ((const row_parameters *)call->parameters)->length;
    for (size_t row = call->first; row < call->end; row++) {
        float *out = (float *)call->outputs[0] + row * length;
        float sum =
            rows->exponentiate(out, (const float *)call->inputs[0] + row * length, NULL, length);
        rows->scale(out, 1 / sum, length);
    }
}

static void standardise_rows(const kernel_call *call) {
    const row_parameters *p = call->parameters;
    for (size_t row = call->first; row < call->end; row++)
        vector_kernels()->rows->standardise((float *)call->outputs[0] + row * p->length,
                                            (const float *)call->inputs[0] + row * p->length,
                                            p->length, p->epsilon);
}

/* Runs a kernel on rows that span the axes in the mask, moving those to the end and back. */
static const cpu_tensor *over_axes(op_context *op, cpu_kernel *kernel, const cpu_tensor *x,
                                   unsigned axes) {
    size_t order[CPU_MAX_RANK];
    size_t back[CPU_MAX_RANK];
    size_t placed = 0;
    row_parameters p = {1, op_number(op, "epsilon")};
    for (unsigned is_spanned = 0; is_spanned <= 1; is_spanned++) {
        for (size_t axis = 0; axis < x->shape.rank; axis++) {
            if ((axes >> axis & 1) != is_spanned)
                continue;
            back[axis] = placed;
            order[placed++] = axis;
            p.length *= is_spanned ? x->shape.dims[axis] : 1;
        }
    }
    const cpu_tensor *rows = op_transpose(op, x, order);
    const cpu_tensor *out = op_tensor(op, x->dtype, &rows->shape);
    op_add_step(op, &(op_step){kernel, PARAMETERS(p), .inputs = {rows}, .outputs = {out},
                               .tasks = x->count / larger(p.length, 1), .cost = x->count / 2});
    return op_transpose(op, out, back);
}

static void plan_softmax(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_result(op, over_axes(op, softmax_rows, x, 1U << op_axis(op, "axis", x->shape.rank)));
}

/* An argument that spans the axes of x in the mask, shaped to broadcast. NULL if it is absent. */
static const cpu_tensor *spanning(op_context *op, const char *name, const cpu_tensor *x,
                                  unsigned axes) {
    if (!op_has(op, name))
        return NULL;
    const cpu_tensor *given = op_floats(op, name);
    cpu_shape shape = x->shape;
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes >> axis & 1 ? shape.dims[axis] : 1;
    if (given->count != shape_count(&shape))
        op_invalid(op, "`%s` has %zu elements, but needs %zu", name, given->count,
                   shape_count(&shape));
    return op_reshape(op, given, &shape);
}

static const cpu_tensor *scale_and_shift(op_context *op, const cpu_tensor *x,
                                         const cpu_tensor *scale, const cpu_tensor *shift) {
    if (scale && shift)
        return op_map(op, map_of(MAP_MULTIPLY_ADD), x->dtype, x, scale, shift);
    if (scale || shift)
        return op_apply(op, scale ? MAP_MULTIPLY : MAP_ADD, x, scale ? scale : shift);
    return x;
}

static void normalise(op_context *op, const cpu_tensor *x, unsigned axes, unsigned gamma_axes) {
    const cpu_tensor *gamma = spanning(op, "gamma", x, gamma_axes);
    const cpu_tensor *beta = spanning(op, "beta", x, gamma_axes);
    op_result(op, scale_and_shift(op, over_axes(op, standardise_rows, x, axes), gamma, beta));
}

static void plan_layer_norm(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    unsigned axes = op_axes(op, "axes", x->shape.rank);
    normalise(op, x, axes, axes);
}

enum {
    CHANNEL_AXIS_MASK = 1 << 1
};

static void plan_instance_norm(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_require_rank(op, "x", x, 3, CPU_MAX_RANK);
    normalise(op, x, ~0U << 2, CHANNEL_AXIS_MASK);
}

static void plan_batch_norm(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_require_rank(op, "x", x, 2, CPU_MAX_RANK);
    const cpu_tensor *mean = spanning(op, "mean", x, CHANNEL_AXIS_MASK);
    const cpu_tensor *variance = spanning(op, "variance", x, CHANNEL_AXIS_MASK);
    if (!mean || !variance)
        op_invalid(op, "it needs both `mean` and `variance`");
    const cpu_tensor *epsilon = op_scalar(op, MIL_FP32, op_number(op, "epsilon"));
    const cpu_tensor *scale =
        op_apply(op, MAP_RSQRT, op_apply(op, MAP_ADD, variance, epsilon), NULL);
    scale = scale_and_shift(op, scale, spanning(op, "gamma", x, CHANNEL_AXIS_MASK), NULL);
    const cpu_tensor *beta = spanning(op, "beta", x, CHANNEL_AXIS_MASK);
    op_result(op, scale_and_shift(op, op_apply(op, MAP_SUBTRACT, x, mean), scale, beta));
}

const op_row normalisation_ops[] = {
    {"batch_norm", .plan = plan_batch_norm},
    {"instance_norm", .plan = plan_instance_norm},
    {"layer_norm", .plan = plan_layer_norm},
    {"softmax", .plan = plan_softmax},
    {0},
};
