#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/os/memory.h"
#include "tests/unit/cpu/snippet.h"

#define FLOATS "fp32[4] a = 7 -7 2 0.5; fp32[4] b = 2 2 -4 0.5"
#define INTEGERS "int32[6] a = 7 -7 7 5 -2147483648 3; int32[6] b = 2 2 -2 0 -1 3"
#define BOOLS "bool[4] a = 0 0 1 1; bool[4] b = 0 1 0 1"
#define EXACT 1e-12

static const snippet cases[] = {
    {FLOATS, "fp32[4] y = add(x = a, y = b);", "y = 9 -5 -2 1"},
    {FLOATS, "fp32[4] y = sub(x = a, y = b);", "y = 5 -9 6 0"},
    {FLOATS, "fp32[4] y = mul(x = a, y = b);", "y = 14 -14 -8 0.25"},
    {FLOATS, "fp32[4] y = real_div(x = a, y = b);", "y = 3.5 -3.5 -0.5 1"},
    {FLOATS, "fp32[4] y = floor_div(x = a, y = b);", "y = 3 -4 -1 1"},
    {FLOATS, "fp32[4] y = mod(x = a, y = b);", "y = 1 1 -2 0"},
    {FLOATS, "fp32[4] y = pow(x = a, y = b);", "y = 49 49 0.0625 0.707107"},
    {FLOATS, "fp32[4] y = maximum(x = a, y = b);", "y = 7 2 2 0.5"},
    {FLOATS, "fp32[4] y = minimum(x = a, y = b);", "y = 2 -7 -4 0.5"},
    {FLOATS, "bool[4] y = equal(x = a, y = b);", "y = 0 0 0 1"},
    {FLOATS, "bool[4] y = not_equal(x = a, y = b);", "y = 1 1 1 0"},
    {FLOATS, "bool[4] y = less(x = a, y = b);", "y = 0 1 0 0"},
    {FLOATS, "bool[4] y = less_equal(x = a, y = b);", "y = 0 1 0 1"},
    {FLOATS, "bool[4] y = greater(x = a, y = b);", "y = 1 0 1 0"},
    {FLOATS, "bool[4] y = greater_equal(x = a, y = b);", "y = 1 0 1 1"},
    {FLOATS, "fp32[4] y = square(x = a); fp32[4] z = sign(x = a);",
     "y = 49 49 4 0.25; z = 1 -1 1 1"},
    {FLOATS, "fp32[4] y = clip(x = a, alpha = fp32(-1), beta = fp32(3));", "y = 3 -1 2 0.5"},
    {FLOATS, "fp32[4] y = threshold(x = a, alpha = fp32(1));", "y = 7 1 2 1"},
    {FLOATS, "fp32[4] y = leaky_relu(x = a, alpha = fp32(0.5));", "y = 7 -3.5 2 0.5"},
    {"fp32[2] a = nan 1; fp32[2] b = 1 nan",
     "fp32[2] y = maximum(x = a, y = b); fp32[2] z = minimum(x = a, y = b);",
     "y = nan nan; z = nan nan"},
    {"fp32[2] a = 4 0.25",
     "fp32[2] p = pow(x = a, y = fp32(2)); fp32[2] q = pow(x = a, y = fp32(3));"
     "fp32[2] r = pow(x = a, y = fp32(0.5)); fp32[2] s = pow(x = a, y = fp32(-0.5));",
     "p = 16 0.0625; q = 64 0.015625; r = 2 0.5; s = 0.5 2"},
    /* Epsilon is added first. */
    {"fp32[2] a = 3 0",
     "fp32[2] p = rsqrt(x = a, epsilon = fp32(1)); fp32[2] q = log(x = a, epsilon = fp32(1));"
     "fp32[2] r = inverse(x = a);",
     "p = 0.5 1; q = 1.386294 0; r = 0.333322 10000"},
    {"fp32[4] a = 0.5 1.5 -2.5 -0.2",
     "fp32[4] p = round(x = a); fp32[4] q = floor(x = a); fp32[4] r = ceil(x = a);",
     "p = 0 2 -2 0; q = 0 1 -3 -1; r = 1 2 -2 0"},

    {INTEGERS, "int32[6] y = add(x = a, y = b);", "y = 9 -5 5 5 2147483647 6", EXACT},
    {INTEGERS, "int32[6] y = sub(x = a, y = b);", "y = 5 -9 9 5 -2147483647 0", EXACT},
    {INTEGERS, "int32[6] y = mul(x = a, y = b);", "y = 14 -14 -14 0 -2147483648 9", EXACT},
    {INTEGERS, "int32[6] y = real_div(x = a, y = b);", "y = 3 -3 -3 0 -2147483648 1", EXACT},
    {INTEGERS, "int32[6] y = floor_div(x = a, y = b);", "y = 3 -4 -4 0 -2147483648 1", EXACT},
    {INTEGERS, "int32[6] y = mod(x = a, y = b);", "y = 1 1 -1 0 0 0"},
    {INTEGERS, "int32[6] y = pow(x = a, y = b);", "y = 49 49 0 1 0 27"},
    {INTEGERS, "int32[6] y = maximum(x = a, y = b);", "y = 7 2 7 5 -1 3"},
    {INTEGERS, "int32[6] y = clip(x = a, alpha = int32(0), beta = int32(6));", "y = 6 0 6 5 0 3"},
    {INTEGERS, "bool[6] y = greater_equal(x = a, y = b); bool[6] z = less(x = a, y = b);",
     "y = 1 0 1 1 0 1; z = 0 1 0 0 1 0"},
    {INTEGERS, "int32[6] y = abs(x = b); int32[6] z = sign(x = b);",
     "y = 2 2 2 0 1 3; z = 1 1 -1 0 -1 1"},
    {BOOLS, "bool[4] y = logical_and(x = a, y = b);", "y = 0 0 0 1"},
    {BOOLS, "bool[4] y = logical_or(x = a, y = b);", "y = 0 1 1 1"},
    {BOOLS, "bool[4] y = logical_xor(x = a, y = b);", "y = 0 1 1 0"},
    {BOOLS, "bool[4] y = logical_not(x = a);", "y = 1 1 0 0"},
    {"bool[2,1] c = 1 0; int32[2] a = 1 2",
     "int32[2,2] y = select(cond = c, a = a, b = int32(-1));", "y = 1 2 -1 -1"},
    {"fp32[2,1,2] a = 1 2 3 4; fp32[3,1] b = 10 20 30", "fp32[2,3,2] y = add(x = a, y = b);",
     "y = 11 12 21 22 31 32 13 14 23 24 33 34"},

    {"fp32[5] a = 2.9 -2.9 nan 1e20 -inf", "int32[5] y = cast(x = a, dtype = string(\"int32\"));",
     "y = 2 -2 0 2147483647 -2147483648", EXACT},
    {"fp32[3] a = 0 -0.1 nan", "bool[3] y = cast(x = a, dtype = string(\"bool\"));", "y = 0 1 1"},
    {"int16[2] a = 257 -1",
     "uint8[2] y = cast(x = a, dtype = string(\"uint8\"));"
     "fp32[2] z = cast(x = y, dtype = string(\"fp32\"));",
     "y = 1 255; z = 1 255"},
    {"uint16[1] a = 65535; uint8[1] b = 200",
     "fp32[1] y = cast(x = a, dtype = string(\"fp32\"));"
     "int8[1] z = cast(x = b, dtype = string(\"int8\"));",
     "y = 65535; z = -56", EXACT},
    /* Casts round even inside a chain: ties to even, with subnormals and overflow. */
    {"fp32[4] a = 2049 2051 70000 1e-7",
     "fp16[4] h = cast(x = a, dtype = string(\"fp16\"));"
     "fp32[4] y = cast(x = h, dtype = string(\"fp32\"));",
     "y = 2048 2052 inf 0x1p-23", EXACT},
    {"fp16[1] a = 2048",
     "fp16[1] h = add(x = a, y = fp16(1)); fp32[1] y = cast(x = h, dtype = string(\"fp32\"));",
     "y = 2048", EXACT},
};

static const bad_snippet bad_cases[] = {
    {"fp32[2] a; fp32[3] b", "fp32[3] y = add(x = a, y = b);", CODE_INVALID_MODEL,
     "shapes [2] and [3] do not broadcast"},
    {"fp32[2] a; fp16[2] b", "fp32[2] y = add(x = a, y = b);", CODE_INVALID_MODEL, "`y` is fp16"},
    {"fp32[2] a", "fp32[2] y = add(x = a);", CODE_INVALID_MODEL, "`y` is missing"},
    {"fp32[2] a", "fp32[2] y = gelu(x = a, mode = string(\"FAST\"));", CODE_INVALID_MODEL, "EXACT"},
    {"fp32[65536,1] a; fp32[65536] b", "fp32[?,?] y = add(x = a, y = b);", CODE_REFUSED, "limit"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double silu(double x) {
    return x * sigmoid(x);
}

static double relu(double x) {
    return x < 0 ? 0 : x;
}

static double gelu(double x) {
    return x * (1 + erf(x / sqrt(2))) / 2;
}

static double gelu_tanh(double x) {
    return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}

static double gelu_sigmoid(double x) {
    return x * sigmoid(1.702 * x);
}

static const struct {
    const char *call;
    double (*reference)(double);
    bool is_relative; /* The error is held to the size of even a tiny result. */
} functions[] = {
    {"abs(", fabs, true},
    {"sqrt(", sqrt, true},
    {"exp(", exp, true},
    {"exp2(", exp2, true},
    {"erf(", erf, true},
    {"sin(", sin, true},
    {"cos(", cos, true},
    {"tan(", tan, true},
    {"asin(", asin, true},
    {"acos(", acos, true},
    {"atan(", atan, true},
    {"sinh(", sinh, true},
    {"cosh(", cosh, true},
    {"tanh(", tanh, true},
    {"atanh(", atanh, true},
    {"relu(", relu, true},
    {"sigmoid(", sigmoid, true},
    {"silu(", silu, true},
    {"gelu(", gelu, false},
    {"gelu(mode = string(\"TANH_APPROXIMATION\"), ", gelu_tanh, false},
    {"gelu(mode = string(\"SIGMOID_APPROXIMATION\"), ", gelu_sigmoid, false},
};

/* Both signs of sizes from 1e-6 to 1e4, and the values that are not numbers. */
static char *write_sweep(void) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("fp32[2005] x = 0 nan inf 1e30 -1e30", out);
    for (int i = 0; i < 1000; i++)
        fprintf(out, " %g %g", pow(10, i / 100.0 - 6), -pow(10, i / 100.0 - 6));
    fclose(out);
    return text;
}

START_TEST(matches_the_c_library) {
    char *inputs = write_sweep();
    char *body = format_string("fp32[2005] y = %sx = x);", functions[_i].call);
    snippet_result result = snippet_run(&(snippet){inputs, body, "y"});
    for (size_t i = 0; i < result.inputs[0].count; i++) {
        double x = result.inputs[0].values[i];
        double expected = (float)functions[_i].reference(x);
        double found = result.outputs[0].values[i];
        double allowed = 1e-6 * fmax(fabs(expected), functions[_i].is_relative ? 1e-29 : 1);
        bool is_near = isfinite(expected) && fabs(found - expected) <= allowed;
        if (!is_near && found != expected && !(isnan(found) && isnan(expected)))
            ck_abort_msg("%s%.9g) is %.9g, not %.9g", functions[_i].call, x, found, expected);
    }
    snippet_result_free(&result);
    free(inputs);
    free(body);
}
END_TEST

/* Rows end inside blocks, and there are enough blocks for threads. */
START_TEST(broadcasts_within_a_long_chain) {
    const size_t planes = 31;
    const size_t rows = 41;
    const size_t columns = 203;
    snippet_result result = snippet_run(
        &(snippet){"fp32[31,41,203] x; fp32[203] a; fp32[41,1] b; fp32[31,1,203] c",
                   "fp32[?,?,?] p = mul(x = x, y = a); fp32[?,?,?] q = add(x = b, y = p);"
                   "fp32[?,?,?] r = mul(x = q, y = q); fp32[?,?,?] s = sub(x = r, y = c);"
                   "fp32[?,?,?] y = mul(x = s, y = fp32(3));",
                   "y"});
    size_t count = planes * rows * columns;
    double *expected = allocate_array(count, sizeof *expected);
    for (size_t i = 0; i < count; i++) {
        double q = result.inputs[0].values[i] * result.inputs[1].values[i % columns] +
                   result.inputs[2].values[i / columns % rows];
        expected[i] =
            3 * (q * q - result.inputs[3].values[i / columns / rows * columns + i % columns]);
    }
    snippet_compare(&result.outputs[0], expected, count, 1e-5, "the chain");
    free(expected);
    snippet_result_free(&result);
}
END_TEST

void add_elementwise_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, matches_the_c_library, functions);
    tcase_add_test(tests, broadcasts_within_a_long_chain);
}
