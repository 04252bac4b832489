/* The bounds on frequencies are five standard deviations wide, and each such test has a seed. */
#include <math.h>

#include "tests/unit/cpu/snippet.h"

#define MANY "shape = int32[1]([40000])"
#define SEEDED "seed = int32(7)"

static double share_below(const snippet_tensor *drawn, size_t first, size_t count, double level) {
    size_t below = 0;
    for (size_t i = first; i < first + count; i++)
        below += drawn->values[i] < level;
    return (double)below / (double)count;
}

static const struct {
    const char *body;
    double levels[3];
    double shares[3]; /* Of the numbers that are below each. */
} distributions[] = {
    {"fp32[40000] y = random_normal(" MANY ", mean = fp32(1), stddev = fp32(2), " SEEDED ");",
     {-3, 1, 3},
     {0.02275, 0.5, 0.84134}},
    {"fp32[40000] y = random_uniform(" MANY ", low = fp32(-1), high = fp32(3), " SEEDED ");",
     {-1, 0, 3},
     {0, 0.25, 1}},
    /* Here float16 has steps of 1, and a plain rounding would give 1028 an eighth of the time. */
    {"fp16[40000] y = random_uniform(" MANY ", low = fp16(1024), high = fp16(1028), " SEEDED ");",
     {1024, 1026, 1028},
     {0, 0.5, 1}},
    {"fp32[40000] y = random_bernoulli(" MANY ", prob = fp32(0.3), " SEEDED ");",
     {0, 1, 1.5},
     {0, 0.7, 1}},
    {"fp32[40000] y = random_categorical(x = fp32[4]([0, -inf, 1.0986123, -inf]), "
     "size = int32(40000), " SEEDED ");",
     {1, 2, 3},
     {0.25, 0.25, 1}},
    {"fp32[40000] y = random_categorical(x = fp32[3]([0, 2, 8]), mode = string(\"probs\"), "
     "size = int32(40000), " SEEDED ");",
     {1, 2, 3},
     {0, 0.2, 1}},
};

START_TEST(draws_follow_their_distribution) {
    snippet_result drawn = snippet_run(&(snippet){"fp32[1] x", distributions[_i].body, "y"});
    for (size_t i = 0; i < COUNT_OF(distributions[_i].levels); i++) {
        double share = distributions[_i].shares[i];
        ck_assert_double_eq_tol(
            share_below(&drawn.outputs[0], 0, 40000, distributions[_i].levels[i]), share,
            5 * sqrt(share * (1 - share) / 40000) + 1e-12);
    }
    snippet_result_free(&drawn);
}

static void draw_twice(const char *body, float drawn[2][8]) {
    mil_program *source = snippet_parse(&(snippet){"fp32[1] x", body, "y"});
    cpu_program *program;
    error_info error;
    ck_assert_msg(cpu_program_create(source, &cpu_default_limits, &program, &error), "%s",
                  error.message);
    for (size_t i = 0; i < 2; i++) {
        cpu_binding *binding;
        ck_assert(cpu_bind(program, 0, (void *[]){&(float){0}, drawn[i]}, &binding, &error));
        ck_assert(cpu_eval(binding, &error));
        cpu_unbind(binding);
    }
    cpu_program_free(program);
    mil_program_free(source);
}

static bool are_equal(const float *first, const float *second) {
    size_t equal = 0;
    for (size_t i = 0; i < 8; i++)
        equal += first[i] == second[i];
    return equal == 8;
}

START_TEST(only_a_seed_makes_draws_repeat) {
    float seven[2][8];
    float eight[2][8];
    float unseeded[2][8];
    draw_twice("fp32[8] y = random_normal(shape = int32[1]([8]), seed = int32(7));", seven);
    draw_twice("fp32[8] y = random_normal(shape = int32[1]([8]), seed = int32(8));", eight);
    draw_twice("fp32[8] y = random_normal(shape = int32[1]([8]));", unseeded);
    ck_assert(are_equal(seven[0], seven[1]));
    ck_assert(!are_equal(seven[0], eight[0]));
    ck_assert(!are_equal(unseeded[0], unseeded[1]));
}

START_TEST(each_row_draws_from_its_own_classes) {
    snippet_expect(&(snippet){"fp32[2,3] x = -inf -inf 0 5 -inf -inf",
                              "fp32[2,2] y = random_categorical(x = x, size = int32(2));",
                              "y = 2 2 0 0"});
}

void add_random_tests(TCase *tests) {
    ADD_LOOP(tests, draws_follow_their_distribution, distributions);
    tcase_add_test(tests, only_a_seed_makes_draws_repeat);
    tcase_add_test(tests, each_row_draws_from_its_own_classes);
}
