/* The rewrites change a program's form, and must not change its results. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/os/memory.h"
#include "tests/unit/import/trial.h"

/* Multiples of 1/8 up to 1: sums of their products are exact in any order. */
static double random_eighth(uint64_t *seed) {
    return (double)(unit_random(seed) % 17) / 8 - 1;
}

static void fill_inputs(trial_tensors *tensors, uint64_t seed) {
    for (size_t i = 0; i < TRIAL_MAX_PORTS; i++) {
        for (size_t j = 0; j < TRIAL_MAX_ELEMENTS; j++)
            tensors->values[i][j] = random_eighth(&seed);
    }
}

static char *random_list(size_t count, uint64_t seed) {
    char *text;
    size_t size;
    FILE *stream = require_memory(open_memstream(&text, &size));
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%g", i ? ", " : "", random_eighth(&seed));
    fclose(stream);
    return text;
}

#define FLIP_X ", transpose_x = bool(true)"
#define FLIP_Y ", transpose_y = bool(true)"

static const struct {
    const char *input;
    const char *weight;
    size_t weight_count;
    const char *output;
    const char *call;
    bool is_rewritten;
} products[] = {
    {"[5, 3]", "[4, 3]", 12, "[5, 4]", "linear(x = x, weight = w", true},
    {"[3]", "[4, 3]", 12, "[4]", "linear(x = x, weight = w, bias = b", true},
    {"[2, 5, 40]", "[4, 40]", 160, "[2, 5, 4]", "linear(x = x, weight = w, bias = b", true},
    {"[2, 1, 3]", "[4, 3]", 12, "[2, 1, 4]", "linear(x = x, weight = w", true},
    {"[2, 5, 37]", "[37, 35]", 1295, "[2, 5, 35]", "matmul(x = x, y = w", true},
    {"[2, 3, 5]", "[3, 4]", 12, "[2, 5, 4]", "matmul(x = x, y = w" FLIP_X, true},
    {"[5, 3]", "[1, 1, 4, 3]", 12, "[1, 1, 5, 4]", "matmul(x = x, y = w" FLIP_Y, true},
    {"[2, 2, 3, 5]", "[4, 3]", 12, "[2, 2, 5, 4]", "matmul(x = x, y = w" FLIP_X FLIP_Y, true},
    {"[2, 3, 5]", "[4, 3]", 12, "[2, 4, 5]", "matmul(x = w, y = x", true},
    {"[2, 3, 5]", "[3, 4]", 12, "[2, 4, 5]", "matmul(x = w, y = x" FLIP_X, true},
    {"[2, 5, 3]", "[4, 3]", 12, "[2, 4, 5]", "matmul(x = w, y = x" FLIP_Y, true},
    {"[5, 3]", "[3, 4]", 12, "[4, 5]", "matmul(x = w, y = x" FLIP_X FLIP_Y, true},
    {"[3]", "[3, 4]", 12, "[4]", "matmul(x = x, y = w", true},
    {"[3]", "[4, 3]", 12, "[4]", "matmul(x = w, y = x", true},
    {"[2, 5, 3]", "[2, 3, 4]", 24, "[2, 5, 4]", "matmul(x = x, y = w", false},
    {"[5, 3]", "[3]", 3, "[5]", "matmul(x = x, y = w", false},
    {"[3, 3]", "[3]", 3, "[3, 3]", "matmul(x = x, y = x", false},
};

static void start_product(trial *test, int index, const char *dtype) {
    char *weights = random_list(products[index].weight_count, 1);
    char *text = format_string(
        "func main<ios18>(%1$s%2$s x) { %1$s%3$s w = const()[val = %1$s%3$s([%4$s])];"
        "%1$s[4] b = const()[val = %1$s[4]([1, -2, 0.5, 3])]; %1$s%5$s y = %6$s); } -> (y);",
        dtype, products[index].input, products[index].weight, weights, products[index].output,
        products[index].call);
    trial_start(test, text);
    free(weights);
    free(text);
}

START_TEST(optimize_gives_equal_results) {
    static trial_tensors plain;
    static trial_tensors optimized;
    trial test;
    start_product(&test, _i / 2, _i % 2 ? "fp16" : "fp32");
    fill_inputs(&plain, 2);
    optimized = plain;
    trial_must_import(&test);
    ck_assert_ptr_null(strstr(test.text, " conv("));
    trial_eval(&test, "program", &plain);

    test.options.optimize = true;
    trial_must_import(&test);
    bool has_product = strstr(test.text, " matmul(") || strstr(test.text, " linear(");
    ck_assert_int_eq(strstr(test.text, " conv(") != NULL, products[_i / 2].is_rewritten);
    ck_assert_int_eq(has_product, !products[_i / 2].is_rewritten);
    trial_eval(&test, "program", &optimized);
    ck_assert_uint_eq(optimized.counts[1], plain.counts[1]);
    for (size_t i = 0; i < plain.counts[1]; i++)
        ck_assert_double_eq(optimized.values[1][i], plain.values[1][i]);
    trial_end(&test);
}
END_TEST

enum {
    HEADS = 2,
    QUERIES = 2,
    KEYS = 3,
    HEAD_SIZE = 4
};

static const bool attends[QUERIES * KEYS] = {true, false, false, false, true, true};

/* From the definition, for one element of the output. */
static double attend(const trial_tensors *tensors, size_t head, size_t row, size_t column) {
    const double *query = tensors->values[0] + (head * QUERIES + row) * HEAD_SIZE;
    double total = 0;
    double weighted = 0;
    for (size_t key = 0; key < KEYS; key++) {
        size_t start = (head * KEYS + key) * HEAD_SIZE;
        double score = 0;
        for (size_t i = 0; i < HEAD_SIZE; i++)
            score += query[i] * tensors->values[1][start + i];
        double weight = attends[row * KEYS + key] ? exp(score / sqrt(HEAD_SIZE)) : 0;
        total += weight;
        weighted += weight * tensors->values[2][start + column];
    }
    return weighted / total;
}

static const char *const masks[] = {
    "flags",
    "bool[2, 3]([[true, false, false], [false, true, true]])",
    "fp16[1, 2, 3]([0, -inf, -inf, -inf, 0, 0])",
    "fp32[2, 3]([0, -inf, -inf, -inf, 0, 0])",
};

START_TEST(masked_attention_stays_whole_for_the_cpu) {
    static trial_tensors tensors;
    char *text = format_string(
        "func main<ios18>(fp16[2, 2, 4] q, fp16[2, 3, 4] k, fp16[2, 3, 4] v, bool[2, 3] flags) {"
        "fp16[2, 2, 4] y = scaled_dot_product_attention(query = q, key = k, value = v, "
        "attn_mask = %s); } -> (y);",
        masks[_i]);
    trial test;
    trial_start(&test, text);
    trial_must_import(&test);
    ck_assert_ptr_nonnull(strstr(test.text, "scaled_dot_product_attention"));
    fill_inputs(&tensors, 3);
    for (size_t i = 0; i < QUERIES * KEYS; i++)
        tensors.values[3][i] = attends[i];
    trial_eval(&test, "program", &tensors);
    for (size_t i = 0; i < HEADS * QUERIES * HEAD_SIZE; i++)
        ck_assert_double_eq_tol(
            tensors.values[4][i],
            attend(&tensors, i / HEAD_SIZE / QUERIES, i / HEAD_SIZE % QUERIES, i % HEAD_SIZE),
            2e-3);
    trial_end(&test);
    free(text);
}
END_TEST

START_TEST(state_reads_are_snapshots_in_order) {
    static trial_tensors tensors = {.values = {{10}, {7}, {3}}};
    trial test;
    trial_start(&test, "func main<ios18>(state<fp16[1]> sum, state<fp16[1]> scale, fp16[1] x) {"
                       "fp16[1] before = read_state(input = sum);"
                       "fp16[1] added = add(x = before, y = x);"
                       "write_state(input = sum, data = added);"
                       "fp16[1] between = read_state(input = sum);"
                       "fp16[1] factor = read_state(input = scale);"
                       "fp16[1] scaled = mul(x = between, y = factor);"
                       "fp16[1] after = coreml_update_state(state = sum, value = scaled);"
                       "} -> (before, after);");
    trial_must_import(&test);
    Aneb__VariantPort *const *ports = test.description->functions[0]->ports;
    ck_assert_uint_eq(test.description->functions[0]->n_ports, 5);
    ck_assert_int_eq(ports[0]->port->role, ANEB__ROLE__ROLE_STATE);
    ck_assert_str_eq(ports[0]->next_symbol, "sum_next");
    ck_assert_str_eq(ports[1]->next_symbol, "");
    ck_assert_ptr_nonnull(strstr(test.text, "-> (before, after, sum_next);"));
    trial_eval(&test, "program", &tensors);
    ck_assert_double_eq(tensors.values[3][0], 10);
    ck_assert_double_eq(tensors.values[4][0], 91);
    ck_assert_double_eq(tensors.values[5][0], 91);
    trial_end(&test);
}
END_TEST

#define NARROW "fp16[2] a = cast(x = x, dtype = string(\"fp16\"));"
#define WIDEN(name) "fp32[2] y = cast(x = " name ", dtype = string(\"fp32\"));"

static const struct {
    const char *body;
    bool is_on_ane;
    double result; /* For an x of 3. */
} casts[] = {
    {NARROW "fp16[2] b = mul(x = a, y = a);" WIDEN("b"), true, 9},
    {NARROW WIDEN("a"), true, 3},
    {NARROW "fp16[2] y = add(x = a, y = a);", true, 6},
    {NARROW "fp32[2] b = cast(x = a, dtype = string(\"fp32\")); fp32[2] y = relu(x = b);", false,
     0},
    {"int32[2] y = cast(x = x, dtype = string(\"int32\"));", false, 0},
    {"fp32[2] y = identity(x = x);", false, 0},
};

START_TEST(an_ane_part_has_float16_for_casts_at_the_ports) {
    static trial_tensors tensors = {.values = {{3, 3}}};
    char *text = format_string("func main<ios18>(fp32[2] x) { %s } -> (y);", casts[_i].body);
    trial test;
    trial_start(&test, text);
    free(text);
    test.split.target = "m2-macos27";
    trial_must_import(&test);
    bool exists = test.text;
    ck_assert_int_eq(exists, casts[_i].is_on_ane);
    if (exists) {
        ck_assert(!strstr(test.text, "fp32") && strstr(test.text, "> x) {") &&
                  strstr(test.text, "-> (y);"));
        trial_eval(&test, TRIAL_FIRST_PART, &tensors);
        ck_assert_double_eq(tensors.values[1][1], casts[_i].result);
    }
    trial_end(&test);
}
END_TEST

START_TEST(renaming_keeps_hidden_names_apart) {
    trial test;
    trial_start(&test, "func main<ios18>(state<fp32[1]> s, fp32[1] x) {"
                       "fp32[1] old = read_state(input = s);"
                       "fp32[1] y_y = add(x = x, y = fp32(1));"
                       "fp32[1] y = cond(pred = bool(true))"
                       "{ fp32[1] s = mul(x = y_y, y = fp32(10)); fp32[1] y = sub(x = s, y = old);"
                       "fp32[1] z = add(x = y, y = fp32(1)); } -> (z) { } -> (x); } -> (y);");
    trial_must_import(&test);
    ck_assert_ptr_nonnull(strstr(test.text, " s_1 = mul(x = y_y, y = s_y)"));
    ck_assert_ptr_nonnull(strstr(test.text, " y_1 = sub(x = s_1, y = s)"));
    ck_assert_ptr_nonnull(strstr(test.text, " z = add(x = y_1, y = z_y)"));
    trial_end(&test);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, optimize_gives_equal_results, 0, 2 * COUNT_OF(products));
    tcase_add_loop_test(tests, masked_attention_stays_whole_for_the_cpu, 0, COUNT_OF(masks));
    tcase_add_test(tests, state_reads_are_snapshots_in_order);
    tcase_add_loop_test(tests, an_ane_part_has_float16_for_casts_at_the_ports, 0, COUNT_OF(casts));
    tcase_add_test(tests, renaming_keeps_hidden_names_apart);
}
