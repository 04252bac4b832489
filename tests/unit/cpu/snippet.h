/* Runs a few lines of MIL on the cpu engine.
 *
 * Everywhere, `fp32[2,3]` is short for `tensor<fp32, [2,3]>`. Inputs are written as
 * "fp32[2] x = 1 -2.5; int32 i = 0", and one with no "=" gets seeded values between -1 and 1.
 * Outputs are written as "y = 1 0; z = inf nan", and their types are those that the body declares.
 */
#pragma once

#include "daemon/engine/cpu/program.h"
#include "tests/unit/unit.h"

enum {
    SNIPPET_MAX_PORTS = 16
};

typedef struct {
    const char *inputs;
    const char *body;
    const char *outputs;
    double tolerance;       /* Times the larger of 1 and the expected value. 0 means 1e-5. */
    int opset;              /* 0 means 18. */
    size_t constant_inputs; /* How many of the last inputs are always constants, as weights are. */
} snippet;

typedef struct {
    size_t count;
    double *values;
} snippet_tensor;

typedef struct {
    snippet_tensor inputs[SNIPPET_MAX_PORTS]; /* As the program saw them, in its types. */
    snippet_tensor outputs[SNIPPET_MAX_PORTS];
} snippet_result;

/* Checks the outputs three times: in two evals, and with the inputs turned into constants. */
void snippet_expect(const snippet *test);

/* For comparing with a reference: `outputs` need only hold names. The caller frees the result. */
snippet_result snippet_run(const snippet *test);
void snippet_result_free(snippet_result *result);
void snippet_compare(const snippet_tensor *found, const double *expected, size_t count,
                     double tolerance, const char *context);

/* The program, which the caller frees. Its text lasts until the next call. */
mil_program *snippet_parse(const snippet *test);

/* A program that must fail to load: its result, if any, is named y. */
typedef struct {
    const char *inputs;
    const char *body;
    error_code code; /* CODE_INVALID_MODEL, or CODE_REFUSED for what is unsupported. */
    const char *message_part;
} bad_snippet;

void snippet_expect_failure(const bad_snippet *test);

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ADD_LOOP(tests, test, cases) tcase_add_loop_test(tests, test, 0, (int)COUNT_OF(cases))
