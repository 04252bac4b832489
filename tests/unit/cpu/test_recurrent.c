#include "tests/unit/cpu/snippet.h"

#define LINEAR(name) name " = string(\"linear\")"

static const snippet cases[] = {
    /* The first three are PyTorch's results, with its gates put in MIL's order. */
    {"fp32[2,2,1] x = -0.2 0.3 0.1 -0.1; fp32[2,4] h = 0.1 0.8 -0.7 -0.6 -0.8 -0.2 0.1 0.7; "
     "fp32[2,4] c = -0.4 0.5 0.3 0.2 -0.1 -0.9 -0.1 -0.4; fp32[8,1] w = 0.5 -0.9 0.1 -0.2 0.9 "
     "0.4 -0.9 -0.2; fp32[8,2] u = 0.8 0.4 -0.2 0.2 -0.4 -0.2 -0.1 -0.4 -0.6 -0.8 0.4 0.4 0.2 0 "
     "0.3 -0.4; fp32[8] b = -0.8 -0.4 0.8 -0.8 -0.1 0.6 -0.3 0.4; fp32[8,1] w2 = 0.7 0.9 -0.6 "
     "-0.8 -0.9 -0.1 0.7 -0.3; fp32[8,2] u2 = 0.3 0.8 0 -0.1 -0.8 0.2 0 0.6 -0.5 -0.5 -0.5 0.9 "
     "0.6 -0.9 0.4 -0.6; fp32[8] b2 = -0.7 0.1 0.1 0.1 0.1 -0.2 -0.7 0.1",
     "fp32[2,2,4] y, fp32[2,4] z, fp32[2,4] s = lstm(x = x, initial_h = h, initial_c = c, "
     "weight_ih = w, weight_hh = u, bias = b, weight_ih_back = w2, weight_hh_back = u2, "
     "bias_back = b2, output_sequence = bool(true), direction = string(\"bidirectional\"));",
     "y = -0.0780098 0.137658 -0.0955698 0.0751217 -0.138546 -0.132854 -0.173952 -0.0523915 "
     "-0.151936 0.112787 0.0567215 0.066349 -0.101156 0.0580927 -0.189688 -0.214747; z = "
     "-0.151936 0.112787 -0.0955698 0.0751217 -0.101156 0.0580927 -0.173952 -0.0523915; s = "
     "-0.326564 0.172549 -0.174123 0.16373 -0.205204 0.0953689 -0.356797 -0.125812",
     .constant_inputs = 6},
    {"fp32[3,1,1] x = 0.9 -0.8 0.1; fp32[1,2] h = 0.4 0.3; fp32[6,1] w = -0.6 0.8 -0.4 0 0.9 "
     "0.1; fp32[6,2] u = 0.4 -0.3 -0.5 -0.7 0.9 -0.3 0.2 0.2 -0.3 0.6 0.5 -0.9; fp32[6] a = 0.1 "
     "0.5 0.3 -0.9 0.9 0.4; fp32[6] b = -0.4 -0.6 0.2 0.1 -0.1 0.9",
     "fp32[3,1,2] y, fp32[1,2] z = gru(x = x, initial_h = h, weight_ih = w, weight_hh = u, "
     "input_bias = a, bias = b, reset_after = bool(true), output_sequence = bool(true));",
     "y = 0.350653 0.100684 0.529692 -0.0680652 0.52888 -0.166576; z = 0.52888 -0.166576",
     .constant_inputs = 4},
    {"fp32[2,1,2] x = 0 0 -0.4 -0.7; fp32[1,2] h = 0.6 -0.9; fp32[2,2] w = 0.9 0.9 -0.1 0.8; "
     "fp32[2,2] u = -0.2 0.8 -0.1 0.2; fp32[2] b = -0.2 -0.3",
     "fp32[1,1,2] y, fp32[1,2] z = rnn(x = x, initial_h = h, weight_ih = w, weight_hh = u, bias "
     "= b);",
     "y = -0.891423 -0.686237; z = -0.891423 -0.686237"},
    /* h = 2 * 0 + 3, then 2 * 3 + 2, then 2 * 8 + 1. */
    {"fp32[3,1,1] x = 1 2 3; fp32[1,1] h = 0; fp32[1,1] w = 1; fp32[1,1] u = 2",
     "fp32[3,1,1] y, fp32[1,1] z = rnn(x = x, initial_h = h, weight_ih = w, weight_hh = u, "
     "direction = string(\"reverse\"), output_sequence = bool(true), " LINEAR("activation") ");",
     "y = 3 8 17; z = 17"},
    /* The gates are 0.5 1 and 0.5 0.5. Swapped by u, the reset h is 4 1, and the candidate 5 2. */
    {"fp32[1,1,1] x = 1; fp32[1,2] h = 2 4; fp32[6,1] w = 0 10 1 1 0 0;"
     "fp32[6,2] u = 0 0 0 0 0 1 1 0 0 0 0 0",
     "fp32[1,1,2] y, fp32[1,2] z = gru(x = x, initial_h = h, weight_ih = w, weight_hh = u, "
     "recurrent_activation = string(\"hard_sigmoid\"), " LINEAR("activation") ");",
     "y = 3.5 3"},
    /* i = 1 + 2, f = 2 + 4, c = 6 * 2 + 3 * 4, clipped to 20, and o = 3 + 20 * 3. */
    {"fp32[1,1,1] x = 1; fp32[1,1] h = 0; fp32[1,1] c = 2; fp32[4,1] w = 1 2 3 4; fp32[3] p = 1 2 "
     "3",
     "fp32[1,1,1] y, fp32[1,1] z, fp32[1,1] s = lstm(x = x, initial_h = h, initial_c = c, "
     "weight_ih = w, weight_hh = w, peephole = p, clip = fp32(20), " LINEAR(
         "activation") ", " LINEAR("cell_activation") ", " LINEAR("recurrent_activation") ");",
     "y = 1260; s = 20"},
    {"fp32[0,1,1] x =; fp32[1,1] h = 5; fp32[1,1] w = 1",
     "fp32[0,1,1] y, fp32[1,1] z = rnn(x = x, initial_h = h, weight_ih = w, weight_hh = w, "
     "output_sequence = bool(true));",
     "y =; z = 5"},
};

static const bad_snippet bad_cases[] = {
    {"fp32[2,1,1] x; fp32[1,1] h; fp32[4,1] w",
     "fp32[1,1,1] y, fp32[1,1] z = gru(x = x, initial_h = h, weight_ih = w, weight_hh = w);",
     CODE_INVALID_MODEL, "needs shape [3, 1]"},
    {"fp32[2,1,1] x; fp32[1,2] h; fp32[4,1] w",
     "fp32[1,1,2] y, fp32[1,2] z, fp32[1,2] s = lstm(x = x, initial_h = h, initial_c = h, "
     "weight_ih = w, weight_hh = w, direction = string(\"bidirectional\"));",
     CODE_INVALID_MODEL, "`weight_ih_back` is missing"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_recurrent_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
}
