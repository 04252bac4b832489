/* Ops that sum or otherwise combine elements along axes. */
#include <math.h>
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/plan/origins.h"

enum {
    /* Words combined by one call of a map. Short rows are taken several at once to fill it. */
    REDUCTION_WIDTH = 256
};

typedef enum {
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCE_MAXIMUM,
    REDUCE_MINIMUM
} reduction_kind;

typedef struct {
    axis_split split;
    map_kernel *combine;
} reduction;

static void combine_into(const reduction *how, cpu_word *totals, const cpu_word *in, size_t count) {
    how->combine(count, totals, (const void *[MAP_MAX_INPUTS]){totals, in});
}

/* Leaves the result at the start of `totals`. With several rows at once, they are adjacent. */
static void reduce_columns(const reduction *how, cpu_word *totals, const cpu_word *in,
                           size_t columns) {
    size_t size = how->split.size;
    size_t inner = how->split.inner;
    size_t rows = smaller(size, larger(REDUCTION_WIDTH / inner, 1));
    memcpy(totals, in, rows * columns * sizeof *in);
    for (size_t row = rows; row < size; row += rows)
        combine_into(how, totals, in + row * inner, smaller(rows, size - row) * columns);
    for (size_t half = rows / 2; half > 0; half = rows / 2) {
        rows -= half;
        combine_into(how, totals, totals + rows * columns, half * columns);
    }
}

static void reduce(const kernel_call *call) {
    const reduction *how = call->parameters;
    size_t inner = how->split.inner;
    size_t bands = divide_up(inner, REDUCTION_WIDTH);
    for (size_t task = call->first; task < call->end; task++) {
        size_t row = task / bands;
        size_t column = task % bands * REDUCTION_WIDTH;
        size_t columns = smaller(REDUCTION_WIDTH, inner - column);
        const cpu_word *in = (const cpu_word *)call->inputs[0] + row * how->split.size * inner;
        reduce_columns(how, call->scratch, in + column, columns);
        memcpy((cpu_word *)call->outputs[0] + row * inner + column, call->scratch,
               columns * sizeof *in);
    }
}

static const struct {
    map_id maps[2]; /* For integers, then floats. */
    double of_nothing[2];
} reducers[] = {
    [REDUCE_SUM] = {{MAP_INTEGER_ADD, MAP_ADD}, {0, 0}},
    [REDUCE_PRODUCT] = {{MAP_INTEGER_MULTIPLY, MAP_MULTIPLY}, {1, 1}},
    [REDUCE_MAXIMUM] = {{MAP_INTEGER_MAXIMUM, MAP_MAXIMUM}, {INT32_MIN, -INFINITY}},
    [REDUCE_MINIMUM] = {{MAP_INTEGER_MINIMUM, MAP_MINIMUM}, {INT32_MAX, INFINITY}},
};

/* Reduces the axes from `first` up to, but without, `end`. */
static const cpu_tensor *reduce_span(op_context *op, const cpu_tensor *x, size_t first, size_t end,
                                     reduction_kind kind) {
    cpu_shape shape = x->shape;
    reduction how = {{shape_span(&shape, 0, first), shape_span(&shape, first, end),
                      shape_span(&shape, end, shape.rank)},
                     map_of(reducers[kind].maps[tensor_is_float(x)])};
    for (size_t axis = first; axis < end; axis++)
        shape.dims[axis] = 1;
    if (how.split.size == 1)
        return x;
    if (how.split.size == 0)
        return op_broadcast(
            op, op_scalar(op, x->dtype, reducers[kind].of_nothing[tensor_is_float(x)]), &shape);
    const cpu_tensor *out = op_tensor(op, x->dtype, &shape);
    size_t tasks = how.split.outer * divide_up(how.split.inner, REDUCTION_WIDTH);
    op_add_step(op, &(op_step){reduce, PARAMETERS(how), .inputs = {x}, .outputs = {out},
                               .tasks = tasks, .cost = x->count / 6 + 30 * tasks,
                               .scratch_bytes = REDUCTION_WIDTH * sizeof(cpu_word)});
    return out;
}

/* The axes in the mask stay, with size 1. */
static const cpu_tensor *op_reduce(op_context *op, const cpu_tensor *x, unsigned axes,
                                   reduction_kind kind) {
    for (size_t first = 0; first < x->shape.rank; first++) {
        size_t end = first;
        while (axes >> end & 1)
            end++;
        x = reduce_span(op, x, first, end, kind);
        first = end;
    }
    return x;
}

cpu_shape shape_without(const cpu_shape *shape, unsigned axes) {
    cpu_shape rest = {0};
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (!(axes >> axis & 1))
            rest.dims[rest.rank++] = shape->dims[axis];
    }
    return rest;
}

typedef const cpu_tensor *formula(op_context *op, const cpu_tensor *x, unsigned axes);

static const cpu_tensor *sum(op_context *op, const cpu_tensor *x, unsigned axes) {
    return op_reduce(op, x, axes, REDUCE_SUM);
}

static const cpu_tensor *product(op_context *op, const cpu_tensor *x, unsigned axes) {
    return op_reduce(op, x, axes, REDUCE_PRODUCT);
}

static const cpu_tensor *maximum(op_context *op, const cpu_tensor *x, unsigned axes) {
    return op_reduce(op, x, axes, REDUCE_MAXIMUM);
}

static const cpu_tensor *minimum(op_context *op, const cpu_tensor *x, unsigned axes) {
    return op_reduce(op, x, axes, REDUCE_MINIMUM);
}

static const cpu_tensor *l1_norm(op_context *op, const cpu_tensor *x, unsigned axes) {
    return sum(op, op_apply(op, tensor_is_float(x) ? MAP_ABS : MAP_INTEGER_ABS, x, NULL), axes);
}

static const cpu_tensor *sum_square(op_context *op, const cpu_tensor *x, unsigned axes) {
    map_id multiply = tensor_is_float(x) ? MAP_MULTIPLY : MAP_INTEGER_MULTIPLY;
    return sum(op, op_apply(op, multiply, x, x), axes);
}

static const cpu_tensor *mean(op_context *op, const cpu_tensor *x, unsigned axes) {
    cpu_shape reduced = shape_without(&x->shape, ~axes);
    return op_apply_number(op, MAP_DIVIDE, sum(op, x, axes), (double)shape_count(&reduced));
}

static const cpu_tensor *l2_norm(op_context *op, const cpu_tensor *x, unsigned axes) {
    return op_apply(op, MAP_SQRT, sum_square(op, x, axes), NULL);
}

static const cpu_tensor *log_sum(op_context *op, const cpu_tensor *x, unsigned axes) {
    return op_apply(op, MAP_LOG, sum(op, x, axes), NULL);
}

DEFINE_UNARY_MAP(finite_or_zero, float, float, isfinite(a) ? a : 0)

/* The peak is taken out first, so that no power overflows. */
static const cpu_tensor *log_sum_exp(op_context *op, const cpu_tensor *x, unsigned axes) {
    const cpu_tensor *peak = op_map(op, finite_or_zero, x->dtype, maximum(op, x, axes), NULL, NULL);
    const cpu_tensor *powers = op_apply(op, MAP_EXP, op_apply(op, MAP_SUBTRACT, x, peak), NULL);
    return op_apply(op, MAP_ADD, log_sum(op, powers, axes), peak);
}

typedef struct {
    formula *compute;
    bool needs_floats;
} reduce_op;

static void plan_reduce(op_context *op) {
    const reduce_op *how = op_detail(op);
    /* RMSNorm squares activations of tens of thousands, which float16 could not hold. What follows
     * the mean is one chain, and so keeps float32 as far as the root. */
    const cpu_tensor *x = op_unrounded_square(op, op_input(op, "x"));
    unsigned axes = op_axes(op, "axes", x->shape.rank);
    bool converts = how->needs_floats && !tensor_is_float(x);
    const cpu_tensor *y = how->compute(op, converts ? op_cast(op, x, MIL_FP32) : x, axes);
    if (!op_flag(op, "keep_dims"))
        y = op_shaped(op, y, shape_without(&x->shape, axes));
    op_result(op, op_cast(op, y, x->dtype));
}

typedef struct {
    axis_split split;
    bool is_float;
    bool is_exclusive;
    bool is_reversed;
} accumulation;

/* A task is one line along the axis. */
static void accumulate(const kernel_call *call) {
    const accumulation *how = call->parameters;
    size_t size = how->split.size;
    size_t inner = how->split.inner;
    const cpu_word *in = call->inputs[0];
    cpu_word *out = call->outputs[0];
    for (size_t task = call->first; task < call->end; task++) {
        size_t start = task / inner * size * inner + task % inner;
        double total = 0;
        cpu_word rounded = {0};
        for (size_t i = 0; i < size; i++) {
            size_t at = start + (how->is_reversed ? size - 1 - i : i) * inner;
            cpu_word before = rounded;
            if (how->is_float)
                rounded.number = (float)(total += in[at].number);
            else
                rounded.integer = (int32_t)((uint32_t)rounded.integer + (uint32_t)in[at].integer);
            out[at] = how->is_exclusive ? before : rounded;
        }
    }
}

static void plan_cumsum(op_context *op) {
    const cpu_tensor *x = op_input(op, "x");
    accumulation how = {split_at(&x->shape, op_axis(op, "axis", x->shape.rank)), tensor_is_float(x),
                        op_flag(op, "exclusive"), op_flag(op, "reverse")};
    const cpu_tensor *out = op_tensor(op, x->dtype, &x->shape);
    op_add_step(op, &(op_step){accumulate, PARAMETERS(how), .inputs = {x}, .outputs = {out},
                               .tasks = how.split.outer * how.split.inner});
    op_result(op, out);
}

static void plan_l2_norm(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_require_rank(op, "x", x, 3, CPU_MAX_RANK);
    const cpu_tensor *squares = sum_square(op, x, 7U << (x->shape.rank - 3));
    squares = op_apply_number(op, MAP_ADD, squares, op_number(op, "epsilon"));
    op_result(op, op_apply(op, MAP_DIVIDE, x, op_apply(op, MAP_SQRT, squares, NULL)));
}

/* The sums over `size` neighbouring channels; an even size has its extra one before. */
static const cpu_tensor *channel_sums(op_context *op, const cpu_tensor *x, size_t size) {
    axis_split split = split_at(&x->shape, 1);
    size_t amounts[2 * CPU_MAX_RANK] = {0, 0, size / 2, (size - 1) / 2};
    const cpu_tensor *padded = op_pad(op, x, amounts, op_scalar(op, x->dtype, 0));
    size_t image = split.size * split.inner;
    cpu_view windows = {
        SHAPE(op, split.outer, size, image),
        {(ptrdiff_t)shape_span(&padded->shape, 1, x->shape.rank), (ptrdiff_t)split.inner, 1}};
    return op_reshape(op, sum(op, op_view(op, padded, &windows), 1U << 1), &x->shape);
}

static void plan_local_response_norm(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    op_require_rank(op, "x", x, 3, CPU_MAX_RANK);
    size_t size = op_positive(op, "size");
    const cpu_tensor *y = channel_sums(op, op_apply(op, MAP_MULTIPLY, x, x), size);
    y = op_apply_number(op, MAP_MULTIPLY, y, op_number(op, "alpha") / (double)size);
    y = op_apply_number(op, MAP_ADD, y, op_number(op, "k"));
    y = op_apply_number(op, MAP_POWER, y, op_number(op, "beta"));
    op_result(op, op_apply(op, MAP_DIVIDE, x, y));
}

#define FORMULA(...) plan_reduce, .detail = (&(const reduce_op){__VA_ARGS__})

const op_row reduction_ops[] = {
    {"reduce_sum", FORMULA(sum)},
    {"reduce_prod", FORMULA(product)},
    {"reduce_max", FORMULA(maximum)},
    {"reduce_min", FORMULA(minimum)},
    {"reduce_l1_norm", FORMULA(l1_norm)},
    {"reduce_sum_square", FORMULA(sum_square)},
    {"reduce_mean", FORMULA(mean, .needs_floats = true)},
    {"reduce_l2_norm", FORMULA(l2_norm, .needs_floats = true)},
    {"reduce_log_sum", FORMULA(log_sum, .needs_floats = true)},
    {"reduce_log_sum_exp", FORMULA(log_sum_exp, .needs_floats = true)},
    {"cumsum", plan_cumsum},
    {"l2_norm", plan_l2_norm},
    {"local_response_norm", plan_local_response_norm},
    {0},
};
