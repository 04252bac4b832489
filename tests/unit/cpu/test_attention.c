#include <math.h>
#include <stdlib.h>

#include "daemon/os/memory.h"
#include "tests/unit/cpu/snippet.h"

/* After scaling by 1/2, the scores are 0 and ln 3 for the first query, and 0 and 0 for the second.
 */
#define OPERANDS                                                                                   \
    "fp32[1,2,4] q = 2.197225 0 0 0 0 0 0 0; fp32[1,2,4] k = 0 0 0 0 1 0 0 0;"                     \
    "fp32[1,2,1] v = 4 8"
#define ATTEND "y = scaled_dot_product_attention(query = q, key = k, value = v"
#define SCORES "s = matmul(x = q, y = k, transpose_y = bool(true));"

static const snippet cases[] = {
    {OPERANDS, "fp32[1,2,1] " ATTEND ");", "y = 7 6"},
    {OPERANDS "; bool[2,2] m = 1 0 0 1", "fp32[1,2,1] " ATTEND ", attn_mask = m);", "y = 4 8"},
    {OPERANDS "; fp32[2] m = 1.098612 0", "fp32[1,2,1] " ATTEND ", attn_mask = m);", "y = 6 5"},
    {OPERANDS "; fp32[2,1] m = 5 -5", "fp32[1,2,1] " ATTEND ", attn_mask = m);", "y = 7 6"},
    /* The weights are still there for another reader. */
    {OPERANDS,
     "fp32[1,2,2] " SCORES "fp32[1,2,2] t = real_div(x = s, y = fp32(2));"
     "fp32[1,2,2] p = softmax(x = t); fp32[1,2,1] y = matmul(x = p, y = v);",
     "y = 7 6; p = 0.25 0.75 0.5 0.5"},
    /* Over the queries, it is not attention. */
    {OPERANDS,
     "fp32[1,2,2] " SCORES "fp32[1,2,2] p = softmax(x = s, axis = int32(1));"
     "fp32[1,2,1] y = matmul(x = p, y = v);",
     "y = 9.2 2.8"},
};

static const bad_snippet bad_cases[] = {
    {"fp32[1,2,4] q; fp32[1,2,4] k; fp32[1,3,1] v", "fp32[1,2,1] " ATTEND ");", CODE_INVALID_MODEL,
     "do not fit"},
    {OPERANDS "; fp32[3] m", "fp32[1,2,1] " ATTEND ", attn_mask = m);", CODE_INVALID_MODEL,
     "broadcast"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

enum {
    HEADS = 2,
    QUERIES = 205,
    KEYS = 131,
    WIDTH = 16
};

#define SPLIT_HEADS "fp32[?,?,?] q = transpose(x = a, perm = int32[3]([1, 0, 2]));"

static const char *const spellings[] = {
    SPLIT_HEADS "fp32[?,?,?] " ATTEND ", attn_mask = m);",
    SPLIT_HEADS
    "fp32[?,?,?] " SCORES "fp32[?,?,?] t = mul(x = s, y = fp32(0.25));"
    "fp32[?,?,?] u = add(x = t, y = m); fp32[?,?,?] p = softmax(x = u, axis = int32(2));"
    "fp32[?,?,?] y = matmul(x = p, y = v);",
};

static void attend(const snippet_tensor *inputs, size_t head, size_t query, double *out) {
    const double *q = inputs[0].values + (query * HEADS + head) * WIDTH;
    double total = 0;
    for (size_t key = 0; key < KEYS; key++) {
        double score = inputs[3].values[query * KEYS + key];
        for (size_t i = 0; i < WIDTH; i++)
            score += q[i] * inputs[1].values[(head * KEYS + key) * WIDTH + i] / sqrt(WIDTH);
        double weight = exp(score);
        total += weight;
        for (size_t i = 0; i < WIDTH; i++)
            out[i] += weight * inputs[2].values[(head * KEYS + key) * WIDTH + i];
    }
    for (size_t i = 0; i < WIDTH; i++)
        out[i] /= total;
}

START_TEST(matches_plain_loops_in_blocks) {
    snippet_result result = snippet_run(
        &(snippet){"fp32[205,2,16] a; fp32[2,131,16] k; fp32[2,131,16] v; fp32[205,131] m",
                   spellings[_i], "y"});
    double *expected = allocate_array(HEADS * QUERIES * WIDTH, sizeof *expected);
    for (size_t row = 0; row < HEADS * QUERIES; row++)
        attend(result.inputs, row / QUERIES, row % QUERIES, expected + row * WIDTH);
    snippet_compare(&result.outputs[0], expected, HEADS * QUERIES * WIDTH, 1e-6, spellings[_i]);
    free(expected);
    snippet_result_free(&result);
}
END_TEST

/* Six heads share two sets of keys and values, and each has a mask of its own. */
START_TEST(grouped_heads_match_plain_loops) {
    snippet_result result =
        snippet_run(&(snippet){"fp32[6,2,4] q; fp32[2,1,5,4] a; fp32[2,1,5,1] b; fp32[6,2,5] m",
                               "fp32[2,3,5,4] c = tile(x = a, reps = int32[4]([1, 3, 1, 1]));"
                               "fp32[2,3,5,1] d = tile(x = b, reps = int32[4]([1, 3, 1, 1]));"
                               "fp32[6,5,4] k = reshape(x = c, shape = int32[3]([6, 5, 4]));"
                               "fp32[6,5,1] v = reshape(x = d, shape = int32[3]([6, 5, 1]));"
                               "fp32[6,2,1] " ATTEND ", attn_mask = m);",
                               "y"});
    const snippet_tensor *in = result.inputs;
    double expected[12] = {0};
    for (size_t row = 0; row < 12; row++) {
        double total = 0;
        for (size_t key = row / 6 * 5; key < row / 6 * 5 + 5; key++) {
            double score = in[3].values[row * 5 + key % 5];
            for (size_t i = 0; i < 4; i++)
                score += in[0].values[row * 4 + i] * in[1].values[key * 4 + i] / 2;
            total += exp(score);
            expected[row] += exp(score) * in[2].values[key];
        }
        expected[row] /= total;
    }
    snippet_compare(&result.outputs[0], expected, 12, 1e-6, "grouped heads");
    snippet_result_free(&result);
}
END_TEST

void add_attention_tests(TCase *tests) {
    tcase_add_test(tests, grouped_heads_match_plain_loops);
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, matches_plain_loops_in_blocks, spellings);
}
