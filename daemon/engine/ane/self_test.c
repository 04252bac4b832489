#include "daemon/engine/ane/self_test.h"

#include <stdlib.h>

#include "daemon/engine/ane/trial.h"
#include "daemon/os/memory.h"

/* The texts below have these sizes written out. */
enum {
    CHANNELS = 512,
    WIDTH = 64,
    RAGGED_WIDTH = 21,
    RAGGED_INPUTS = 2,
    RAGGED_OUTPUTS = 3,
};

#define BUILD_INFO                                                                                 \
    "({{\"coremlc-component-MIL\", \"3510.2.1\"}, {\"coremlc-version\", \"3505.4.1\"}, "           \
    "{\"coremltools-component-milinternal\", \"\"}, {\"coremltools-version\", \"9.0\"}})]\n"

/* clang-format off */
#define CONSTANT(STRING, TYPE, name, value)                                                        \
    "    " TYPE " " name " = const()[name = " STRING "(\"" name "\"), val = " TYPE "(" value ")];\n"

#define OPERATION(STRING, TYPE, name, call)                                                        \
    "    " TYPE " " name " = " call "[name = " STRING "(\"" name "\")];\n"

/* Up to the convolution of `source`, named `mixed`. The dialects differ in how they type scalars. */
#define PROGRAM_START(version, opset, STRING, INT32, UINT64, TENSOR, inputs)                       \
    "program(" version ")\n"                                                                       \
    "[buildInfo = dict<" STRING ", " STRING ">" BUILD_INFO                                         \
    "{\n"                                                                                          \
    "  func main<" opset ">(" inputs ") {\n"                                                       \
    CONSTANT(STRING, "tensor<fp16, [512, 512, 1, 1]>", "mixer",                                    \
             "BLOBFILE(path = " STRING "(\"@model_path/" TRIAL_WEIGHT_FILE "\"), "                 \
             "offset = " UINT64 "(64))")                                                           \
    CONSTANT(STRING, "tensor<int32, [2]>", "ones", "[1, 1]")                                       \
    CONSTANT(STRING, "tensor<int32, [4]>", "zeros", "[0, 0, 0, 0]")                                \
    CONSTANT(STRING, STRING, "valid", "\"valid\"")                                                 \
    CONSTANT(STRING, INT32, "one", "1")                                                            \
    OPERATION(STRING, TENSOR, "mixed",                                                             \
              "conv(dilations = ones, groups = one, pad = zeros, pad_type = valid, "               \
              "strides = ones, weight = mixer, x = source)")

#define NEW_START(TENSOR, inputs)                                                                  \
    PROGRAM_START("1.3", "ios18", "string", "int32", "uint64", TENSOR, inputs)
#define OLD_START(TENSOR, inputs)                                                                  \
    PROGRAM_START("1.0", "ios16", "tensor<string, []>", "tensor<int32, []>",                       \
                  "tensor<uint64, []>", TENSOR, inputs)

#define PLAIN "tensor<fp16, [1, 512, 1, 64]>"
#define PLAIN_END "  } -> (mixed);\n}\n"

#define RAGGED "tensor<fp16, [1, 512, 1, 21]>"
#define RAGGED_END(STRING)                                                                         \
    OPERATION(STRING, RAGGED, "sum", "add(x = mixed, y = other)")                                  \
    OPERATION(STRING, RAGGED, "difference", "sub(x = mixed, y = other)")                           \
    OPERATION(STRING, RAGGED, "product", "mul(x = mixed, y = other)")                              \
    "  } -> (sum, difference, product);\n}\n"

/* The newer dialect is what most reports cover, but the M1 and M2 refuse some of it. */
static const struct {
    const char *plain_name;
    const char *plain;
    const char *ragged_name;
    const char *ragged;
} dialects[] = {
    {"self-test-ios18", NEW_START(PLAIN, PLAIN " source") PLAIN_END,
     "self-test-ragged-ios18",
     NEW_START(RAGGED, RAGGED " source, " RAGGED " other") RAGGED_END("string")},
    {"self-test-ios16", OLD_START(PLAIN, PLAIN " source") PLAIN_END,
     "self-test-ragged-ios16",
     OLD_START(RAGGED, RAGGED " source, " RAGGED " other") RAGGED_END("tensor<string, []>")},
};
/* clang-format on */

/* The one in which the plain program last ran. */
static size_t dialect;

/* Each channel becomes the next one less half of itself: unlike an identity, this shows a copy of
 * the input, transposed weights and shifted rows for what they are. */
static void add_weights(trial *program) {
    float *weights = allocate_array(CHANNELS * CHANNELS, sizeof *weights);
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        weights[channel * CHANNELS + (channel + 1) % CHANNELS] = 1;
        weights[channel * CHANNELS + channel] = -0.5F;
    }
    trial_add_weights(program, weights, CHANNELS * CHANNELS);
    free(weights);
}

static bool run_plain(const char *folder, trial *program, error_info *error) {
    for (dialect = 0; dialect < sizeof dialects / sizeof *dialects; dialect++) {
        program->name = dialects[dialect].plain_name;
        program->text = dialects[dialect].plain;
        if (trial_run(&ane_engine, folder, program, error))
            return true;
        if (error->code != CODE_REFUSED)
            break;
    }
    return false;
}

bool self_test_run(const char *folder, error_info *error) {
    const size_t count = CHANNELS * WIDTH;
    float *source = allocate_array(3 * count, sizeof *source);
    float *mixed = source + count;
    float *expected = mixed + count;
    trial_fill(source, count, 1);
    for (size_t i = 0; i < count; i++)
        expected[i] = source[(i + WIDTH) % count] - source[i] / 2;
    variant_tensor tensors[] = {
        trial_tensor("source", false, CHANNELS, WIDTH),
        trial_tensor("mixed", true, CHANNELS, WIDTH),
    };
    trial program = {
        .tensor_count = sizeof tensors / sizeof *tensors,
        .tensors = tensors,
        .values = {source, mixed},
    };
    add_weights(&program);
    bool passed = run_plain(folder, &program, error) &&
                  trial_compare("the result", mixed, expected, count, error);
    free(program.weight_file);
    free(source);
    return passed;
}

bool self_test_against(const engine *reference, const char *folder, error_info *error) {
    const size_t count = CHANNELS * RAGGED_WIDTH;
    float *values = allocate_array((RAGGED_INPUTS + 2 * RAGGED_OUTPUTS) * count, sizeof *values);
    trial_fill(values, RAGGED_INPUTS * count, 2);
    variant_tensor tensors[] = {
        trial_tensor("source", false, CHANNELS, RAGGED_WIDTH),
        trial_tensor("other", false, CHANNELS, RAGGED_WIDTH),
        trial_tensor("sum", true, CHANNELS, RAGGED_WIDTH),
        trial_tensor("difference", true, CHANNELS, RAGGED_WIDTH),
        trial_tensor("product", true, CHANNELS, RAGGED_WIDTH),
    };
    trial found = {
        .name = dialects[dialect].ragged_name,
        .text = dialects[dialect].ragged,
        .tensor_count = sizeof tensors / sizeof *tensors,
        .tensors = tensors,
    };
    add_weights(&found);
    trial expected = found;
    for (size_t i = 0; i < found.tensor_count; i++) {
        found.values[i] = values + i * count;
        expected.values[i] = found.values[i] + (tensors[i].is_output ? RAGGED_OUTPUTS * count : 0);
    }
    bool passed = trial_run(&ane_engine, folder, &found, error) &&
                  trial_run(reference, folder, &expected, error);
    for (size_t i = RAGGED_INPUTS; passed && i < found.tensor_count; i++)
        passed =
            trial_compare(tensors[i].symbol, found.values[i], expected.values[i], count, error);
    free(found.weight_file);
    free(values);
    return passed;
}
