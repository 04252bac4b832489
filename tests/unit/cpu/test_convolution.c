#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/os/memory.h"
#include "tests/unit/cpu/snippet.h"

#define ROW "fp32[1,1,4] x = 1 2 3 4; fp32[1,1,2] w = 1 10"
#define PAIR "fp32[1,1,2] x = 1 2; fp32[1,1,3] w = 1 10 100"

static const snippet cases[] = {
    /* The kernel is not flipped, and pad counts only if the type is custom. */
    {ROW, "fp32[1,1,3] y = conv(x = x, weight = w, pad = int32[2]([1, 1]));", "y = 21 32 43"},
    {ROW, "fp32[1,1,4] y = conv(x = x, weight = w, pad_type = string(\"same\"));",
     "y = 21 32 43 4"},
    {ROW, "fp32[1,1,4] y = conv(x = x, weight = w, pad_type = string(\"same_lower\"));",
     "y = 10 21 32 43"},
    {"fp16[1,2,1,2] x = 1 2 3 4; fp16[2,2,1,1] w = 1 1 0 -1; fp16[2] b = 10 20",
     "fp16[1,2,1,2] y = conv(x = x, weight = w, bias = b);", "y = 14 16 17 16"},
    {PAIR "; fp32[1] b = 0.5",
     "fp32[1,1,5] y = conv_transpose(x = x, weight = w, bias = b, strides = int32[1]([2]));",
     "y = 1.5 10.5 102.5 20.5 200.5"},
    {PAIR,
     "fp32[1,1,4] y = conv_transpose(x = x, weight = w, strides = int32[1]([2]),"
     "pad_type = string(\"same\"));",
     "y = 1 10 102 20"},
    {PAIR,
     "fp32[1,1,6] y = conv_transpose(x = x, weight = w, strides = int32[1]([2]),"
     "output_shape = int32[3]([1, 1, 6]));",
     "y = 1 10 102 20 200 0"},
};

static const bad_snippet bad_cases[] = {
    {"fp32[1,3,4] x; fp32[1,2,2] w", "fp32[1,1,3] y = conv(x = x, weight = w);", CODE_INVALID_MODEL,
     "`x` has 3 channels"},
    {ROW, "fp32[1,1,3] y = conv(x = x, weight = w, groups = int32(0));", CODE_INVALID_MODEL,
     "0 groups"},
    {ROW, "fp32[1,1,3] y = conv(x = x, weight = w, strides = int32[2]([1, 1]));",
     CODE_INVALID_MODEL, "`strides` has 2 elements"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

typedef struct {
    int in;
    int taps;
    int stride;
    int dilation;
    int before;
    int after;
} axis;

typedef struct {
    int batch;
    int groups;
    int in_channels; /* Of a group. */
    int out_channels;
    int rank;
    axis axes[3];
} geometry;

static const geometry geometries[] = {
    /* Winograd: large tiles in several bands, small tiles, and uneven padding. */
    {1, 1, 32, 32, 2, {{35, 3, 1, 1, 1, 1}, {30, 3, 1, 1, 1, 1}}},
    {2, 1, 64, 48, 2, {{6, 3, 1, 1, 1, 1}, {2, 3, 1, 1, 1, 1}}},
    {2, 1, 32, 48, 2, {{9, 3, 1, 1, 0, 1}, {14, 3, 1, 1, 0, 0}}},
    /* Unfolded: several tiles, several passes with channels cut for threads, and one long row. */
    {1, 1, 3, 8, 2, {{45, 7, 2, 1, 3, 3}, {47, 7, 2, 1, 3, 3}}},
    {1, 1, 75, 130, 2, {{13, 3, 2, 1, 1, 1}, {13, 3, 2, 1, 1, 1}}},
    {1, 2, 5, 7, 1, {{1000, 3, 1, 2, 2, 2}}},
    /* Depthwise, and pointwise: turned, plain and strided. */
    {2, 5, 1, 2, 2, {{9, 3, 1, 1, 1, 1}, {61, 3, 1, 1, 1, 1}}},
    {1, 4, 1, 1, 2, {{9, 5, 2, 1, 2, 2}, {70, 5, 2, 1, 2, 2}}},
    {1, 1, 9, 170, 2, {{4, 1, 1, 1, 0, 0}, {5, 1, 1, 1, 0, 0}}},
    {2, 2, 9, 11, 2, {{5, 1, 1, 1, 0, 0}, {6, 1, 1, 1, 0, 0}}},
    {1, 1, 9, 11, 2, {{5, 1, 2, 1, 0, 0}, {6, 1, 2, 1, 0, 0}}},
};

enum {
    RANDOM_GEOMETRIES = 150
};

static int random_up_to(uint64_t *seed, unsigned most) {
    return 1 + (int)(unit_random(seed) % most);
}

static geometry random_geometry(uint64_t *seed) {
    geometry g = {0};
    g.batch = random_up_to(seed, 2);
    g.groups = random_up_to(seed, 2);
    g.in_channels = random_up_to(seed, 2);
    g.out_channels = random_up_to(seed, 6);
    g.rank = random_up_to(seed, 3);
    for (axis *a = g.axes; a < g.axes + g.rank; a++) {
        a->taps = random_up_to(seed, 3);
        a->stride = random_up_to(seed, 3);
        a->dilation = random_up_to(seed, 2);
        a->before = random_up_to(seed, 3) - 1;
        a->after = random_up_to(seed, 3) - 1;
        int least = (a->taps - 1) * a->dilation + 1 - a->before - a->after;
        a->in = (least > 0 ? least : 1) + random_up_to(seed, g.rank == 3 ? 3 : 12) - 1;
    }
    return g;
}

static int out_size(const axis *a) {
    return (a->in + a->before + a->after - (a->taps - 1) * a->dilation - 1) / a->stride + 1;
}

/* Its numbers, each after a comma. */
typedef struct {
    char in[48];
    char out[48];
    char taps[48];
    char strides[48];
    char dilations[48];
    char pads[48];
    int in_count;
    int out_count;
    int tap_count;
} description;

static void append(char list[48], int number) {
    snprintf(list + strlen(list), 48 - strlen(list), ",%d", number);
}

static description describe(const geometry *g) {
    description d = {.in_count = 1, .out_count = 1, .tap_count = 1};
    for (const axis *a = g->axes; a < g->axes + g->rank; a++) {
        append(d.in, a->in);
        append(d.out, out_size(a));
        append(d.taps, a->taps);
        append(d.strides, a->stride);
        append(d.dilations, a->dilation);
        append(d.pads, a->before);
        append(d.pads, a->after);
        d.in_count *= a->in;
        d.out_count *= out_size(a);
        d.tap_count *= a->taps;
    }
    return d;
}

/* The input that a tap of an output reads, or -1 for padding. */
static int source_of(const geometry *g, int output, int tap) {
    int source = 0;
    for (int i = g->rank - 1, scale = 1; i >= 0; scale *= g->axes[i--].in) {
        const axis *a = &g->axes[i];
        int place = output % out_size(a) * a->stride + tap % a->taps * a->dilation - a->before;
        if (place < 0 || place >= a->in)
            return -1;
        source += place * scale;
        output /= out_size(a);
        tap /= a->taps;
    }
    return source;
}

/* Each term of the convolution of x is also a term of the transposed convolution of u. */
static void add_terms(const geometry *g, const description *d, int output, int tap,
                      const snippet_tensor *inputs, double *forward, double *backward) {
    int source = source_of(g, output, tap);
    for (int plane = 0; source >= 0 && plane < g->batch * g->groups * g->out_channels; plane++) {
        int filter = plane % (g->groups * g->out_channels);
        for (int channel = 0; channel < g->in_channels; channel++) {
            int from = (plane / g->out_channels * g->in_channels + channel) * d->in_count + source;
            int to = plane * d->out_count + output;
            double weight =
                inputs[2].values[(filter * g->in_channels + channel) * d->tap_count + tap];
            forward[to] += weight * inputs[0].values[from];
            backward[from] += weight * inputs[1].values[to];
        }
    }
}

/* With all three inputs constant, each tensor is an allocation of its own, which sanitizers watch.
 */
static void check_geometry(const geometry *g, bool is_all_constant) {
    description d = describe(g);
    int in = g->groups * g->in_channels;
    int out = g->groups * g->out_channels;
    char *inputs = format_string("fp32[%d,%d%s] x; fp32[%d,%d%s] u; fp32[%d,%d%s] w", g->batch, in,
                                 d.in, g->batch, out, d.out, out, g->in_channels, d.taps);
    char *shared = format_string("weight = w, groups = int32(%d), strides = int32[%d]([%s]), "
                                 "dilations = int32[%d]([%s]), pad_type = string(\"custom\"), "
                                 "pad = int32[%d]([%s])",
                                 g->groups, g->rank, d.strides + 1, g->rank, d.dilations + 1,
                                 2 * g->rank, d.pads + 1);
    char *body = format_string("fp32[?,?%s] y = conv(x = x, %s); fp32[?,?%s] z = conv_transpose("
                               "x = u, %s, output_shape = int32[%d]([%d,%d%s]));",
                               d.out, shared, d.in, shared, g->rank + 2, g->batch, in, d.in);
    snippet_result result =
        snippet_run(&(snippet){inputs, body, "y; z", .constant_inputs = is_all_constant ? 3 : 1});
    double *forward = allocate_array(result.inputs[1].count, sizeof *forward);
    double *backward = allocate_array(result.inputs[0].count, sizeof *backward);
    for (int i = 0; i < d.out_count * d.tap_count; i++)
        add_terms(g, &d, i / d.tap_count, i % d.tap_count, result.inputs, forward, backward);
    snippet_compare(&result.outputs[0], forward, result.inputs[1].count, 2e-4, inputs);
    snippet_compare(&result.outputs[1], backward, result.inputs[0].count, 2e-5, body);
    snippet_result_free(&result);
    free(forward);
    free(backward);
    free(inputs);
    free(shared);
    free(body);
}

START_TEST(each_method_matches_plain_loops) {
    check_geometry(&geometries[_i], false);
    check_geometry(&geometries[_i], true);
}
END_TEST

START_TEST(random_geometries_match_plain_loops) {
    uint64_t seed = 7;
    for (int i = 0; i < RANDOM_GEOMETRIES; i++) {
        geometry g = random_geometry(&seed);
        check_geometry(&g, i % 2);
    }
}
END_TEST

void add_convolution_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, each_method_matches_plain_loops, geometries);
    tcase_add_test(tests, random_geometries_match_plain_loops);
}
