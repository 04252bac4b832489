/* Pools. */
#include "daemon/engine/cpu/ops/images/window.h"

static const cpu_tensor *pool(op_context *op, const cpu_tensor *x, window_combination how,
                              cpu_window *window) {
    op_require_rank(op, "x", x, 3, 2 + WINDOW_AXES);
    int64_t sizes[WINDOW_AXES];
    size_t taps[WINDOW_AXES];
    op_integers_exactly(op, "kernel_sizes", sizes, x->shape.rank - 2);
    for (size_t i = 0; i < x->shape.rank - 2; i++)
        taps[i] = sizes[i] > 0 ? (size_t)sizes[i] : 0;
    cpu_shape shape = {2, {x->shape.dims[0], x->shape.dims[1]}};
    *window = op_window(op, x, taps, &shape);
    const cpu_tensor *out = op_tensor(op, x->dtype, &shape);
    op_combine_planes(op, window, how, x, NULL, out);
    return out;
}

static void plan_max_pool(op_context *op) {
    cpu_window window;
    op_result(op, pool(op, op_floats(op, "x"), WINDOW_MAXIMUM, &window));
}

static void plan_l2_pool(op_context *op) {
    const cpu_tensor *x = op_floats(op, "x");
    cpu_window window;
    const cpu_tensor *sums = pool(op, op_apply(op, MAP_MULTIPLY, x, x), WINDOW_SUM, &window);
    op_result(op, op_apply(op, MAP_SQRT, sums, NULL));
}

typedef struct {
    cpu_window window;
    bool excludes_padding;
} tap_counting;

/* Core ML counts what ceil_mode adds as padding, which PyTorch does not. */
static size_t counted_taps(const window_axis *axis, size_t place, bool excludes_padding) {
    if (!excludes_padding)
        return axis->taps;
    size_t start = larger(place * axis->stride, axis->before);
    size_t end = smaller(place * axis->stride + axis->taps, axis->before + axis->in);
    return end > start ? end - start : 0;
}

static void count_taps(const kernel_call *call) {
    const tap_counting *p = call->parameters;
    for (size_t i = 0; i < p->window.out_count; i++) {
        size_t count = 1;
        for (size_t axis = WINDOW_AXES, rest = i; axis-- > 0; rest /= p->window.axes[axis].out)
            count *= counted_taps(&p->window.axes[axis], rest % p->window.axes[axis].out,
                                  p->excludes_padding);
        ((float *)call->outputs[0])[i] = (float)larger(count, 1);
    }
}

static void plan_avg_pool(op_context *op) {
    tap_counting p = {.excludes_padding = op_flag(op, "exclude_padding_from_average")};
    const cpu_tensor *sums = pool(op, op_floats(op, "x"), WINDOW_SUM, &p.window);
    cpu_shape plane = sums->shape;
    plane.dims[0] = 1;
    plane.dims[1] = 1;
    const cpu_tensor *counts = op_tensor(op, MIL_FP32, &plane);
    op_add_step(op, &(op_step){count_taps, PARAMETERS(p), .outputs = {counts}});
    op_result(op, op_apply(op, MAP_DIVIDE, sums, counts));
}

const op_row pooling_ops[] = {
    {"avg_pool", .plan = plan_avg_pool},
    {"l2_pool", .plan = plan_l2_pool},
    {"max_pool", plan_max_pool, .only_moves = true},
    {0},
};
