/* The random ops. Each number is a hash of a key and of its place, so threads may draw in any order
 * and nothing passes from one eval, or one client, to the next. The key is the op's seed if it has
 * one, and else comes from the system in each eval. */
#include <math.h>
#include <string.h>
#include <sys/random.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "proto/base/half.h"
#include "proto/system/clock.h"

enum {
    NO_SEED = -1,
    KEY_WORDS = 2,
    DRAW_COST = 20 /* In rough nanoseconds. */
};

static void draw_key(const kernel_call *call) {
    int64_t key = clock_now(); /* It stands if the system has nothing better. */
    (void)!getentropy(&key, sizeof key);
    memcpy(call->outputs[0], &key, sizeof key);
}

static const cpu_tensor *key_of(op_context *op) {
    const cpu_shape shape = {1, {KEY_WORDS}};
    int32_t seed = (int32_t)op_integer(op, "seed");
    if (seed != NO_SEED)
        return op_literal(op, MIL_INT32, &shape, (cpu_word[KEY_WORDS]){{.integer = seed}});
    /* Any other tensor that is made from no input would be computed once, as a constant. */
    const cpu_tensor *key = op_variable(op, MIL_INT32, &shape);
    op_add_step(op, &(op_step){draw_key, .outputs = {key}});
    return key;
}

/* SplitMix64's finaliser. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* From 0 up to, but without, 1. The key is the kernel's first input. */
static double fraction_at(const kernel_call *call, uint64_t place) {
    uint64_t key;
    memcpy(&key, call->inputs[0], sizeof key);
    return (double)(scramble(scramble(key) + (place + 1) * 0x9e3779b97f4a7c15U) >> 11) * 0x1p-53;
}

typedef struct {
    float first;
    float second;
    bool gives_halves;
} moments;

static void draw_bernoulli(const kernel_call *call) {
    const moments *given = call->parameters;
    for (size_t i = call->first; i < call->end; i++)
        ((float *)call->outputs[0])[i] = fraction_at(call, i) < given->first;
}

/* By the method of Box and Muller. */
static void draw_normal(const kernel_call *call) {
    const moments *given = call->parameters;
    for (size_t i = call->first; i < call->end; i++) {
        double radius = sqrt(-2 * log(1 - fraction_at(call, 2 * i)));
        double normal = radius * cos(2 * M_PI * fraction_at(call, 2 * i + 1));
        ((float *)call->outputs[0])[i] = (float)(given->first + given->second * normal);
    }
}

/* The upper bound is left out, so a number that rounds up to it wraps round to the lower one. */
static void draw_uniform(const kernel_call *call) {
    const moments *given = call->parameters;
    double width = (double)given->second - given->first;
    for (size_t i = call->first; i < call->end; i++) {
        float number = (float)(given->first + width * fraction_at(call, i));
        if (given->gives_halves)
            number = half_to_float(half_from_double(number));
        ((float *)call->outputs[0])[i] = number == given->second ? given->first : number;
    }
}

typedef struct {
    cpu_kernel *draw;
    const char *first;
    const char *second; /* NULL if there is only one. */
} distribution;

static void plan_distribution(op_context *op) {
    const distribution *kind = op_detail(op);
    int64_t sizes[CPU_MAX_RANK];
    size_t rank = op_integers(op, "shape", sizes, CPU_MAX_RANK);
    cpu_shape shape = {0};
    for (size_t axis = 0; axis < rank; axis++)
        op_append_dim(op, &shape, sizes[axis]);
    mil_dtype dtype = op_has(op, kind->first) ? op_floats(op, kind->first)->dtype : MIL_FP32;
    moments given = {op_number(op, kind->first), kind->second ? op_number(op, kind->second) : 0,
                     dtype == MIL_FP16};
    const cpu_tensor *out = op_tensor(op, dtype, &shape);
    op_add_step(op,
                &(op_step){kind->draw, PARAMETERS(given), .inputs = {key_of(op)}, .outputs = {out},
                           .tasks = out->count, .cost = DRAW_COST * out->count});
    op_result(op, out);
}

typedef struct {
    size_t classes;
    size_t draws;
    bool has_logits;
} categories;

/* A weight that is negative or NaN counts as 0. */
static void add_up_weights(const categories *given, const float *row, double *sums) {
    float largest = -INFINITY;
    for (size_t i = 0; i < given->classes; i++)
        largest = fmaxf(largest, row[i]);
    double sum = 0;
    for (size_t i = 0; i < given->classes; i++) {
        double weight = row[i];
        if (given->has_logits)
            weight = row[i] == largest ? 1 : exp(weight - largest);
        sum += fmax(weight, 0);
        sums[i] = sum;
    }
}

static size_t first_above(const double *sums, size_t count, double level) {
    size_t low = 0;
    size_t high = count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sums[middle] > level)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* A task is one row. */
static void draw_categories(const kernel_call *call) {
    const categories *given = call->parameters;
    double *sums = call->scratch;
    for (size_t row = call->first; row < call->end; row++) {
        add_up_weights(given, (const float *)call->inputs[1] + row * given->classes, sums);
        for (size_t i = row * given->draws; i < (row + 1) * given->draws; i++) {
            double level = fraction_at(call, i) * sums[given->classes - 1];
            ((float *)call->outputs[0])[i] = (float)first_above(sums, given->classes, level);
        }
    }
}

static void plan_categorical(op_context *op) {
    static const char *const modes[] = {"logits", "probs", NULL};
    const cpu_tensor *x = op_floats(op, "x");
    op_require_rank(op, "x", x, 1, CPU_MAX_RANK);
    size_t last = x->shape.rank - 1;
    categories given = {x->shape.dims[last], op_positive(op, "size"),
                        op_choice(op, "mode", modes) == 0};
    if (given.classes == 0)
        op_invalid(op, "`x` has no classes to draw from");
    cpu_shape shape = op_resize_axis(op, &x->shape, last, (int64_t)given.draws);
    const cpu_tensor *out = op_tensor(op, x->dtype, &shape);
    op_add_step(op, &(op_step){draw_categories, PARAMETERS(given), .inputs = {key_of(op), x},
                               .outputs = {out}, .tasks = x->count / given.classes,
                               .cost = DRAW_COST * (x->count + out->count),
                               .scratch_bytes = given.classes * sizeof(double)});
    op_result(op, out);
}

static const distribution bernoulli = {draw_bernoulli, "prob"};
static const distribution normal = {draw_normal, "mean", "stddev"};
static const distribution uniform = {draw_uniform, "low", "high"};

const op_row random_ops[] = {
    {"random_bernoulli", plan_distribution, .only_moves = true, .detail = &bernoulli},
    {"random_categorical", .plan = plan_categorical},
    {"random_normal", plan_distribution, .detail = &normal},
    {"random_uniform", plan_distribution, .only_moves = true, .detail = &uniform},
    {0},
};
