/* Second opinions on samples that are written by hand, and on one that a real chip computed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/engine/opinion/opinion.h"
#include "daemon/os/memory.h"
#include "proto/base/half.h"
#include "tests/unit/ane/rig.h"

#define PLENTY (UINT64_C(1) << 30)
#define FUNCTION(body) "func main<ios18>(T x) { " body " } -> (y);"
#define DOUBLES FUNCTION("T y = add(x = x, y = x);")

static void ignore_progress(void) {
}

/* The device's layout is the packed one here. */
static engine_tensor packed_tensor(const engine_program *program, size_t function, size_t tensor) {
    const variant *source = (const variant *)program;
    return (engine_tensor){.layout = source->functions[function].tensors[tensor].layout};
}

/* For a function of one input and one output. `meanwhile` may change the input. */
static engine_sample *take_sample(const variant *source, uint16_t *input, uint16_t *output,
                                  void (*meanwhile)(uint16_t *input)) {
    static const engine device = {.tensor = packed_tensor};
    engine_buffer buffers[] = {{.base = input}, {.base = output}};
    sampled_binding part = {source, 0, buffers, &device, (const engine_program *)source};
    engine_sample *sample = sample_create();
    sample_before_part(sample, 2, &part);
    if (meanwhile)
        meanwhile(input);
    sample_after_part(sample, &part);
    return sample;
}

static opinion judge(engine_sample *sample, uint64_t most_bytes) {
    opinion result = opinion_form(sample, most_bytes, ignore_progress, &rig_error);
    sample_free(sample);
    return result;
}

static void change_one(uint16_t *input) {
    input[5]++;
}

/* Element i of the input is first + i * step, and of the device's output scale * that + shift. */
static const struct {
    const char *text;
    double first;
    double step;
    double scale;
    double shift;
    opinion expected;
    const char *reason;
} cases[] = {
    {DOUBLES, 0.3, 0.01, 2, 0, OPINION_RIGHT, ""},
    {DOUBLES, 0.3, 0.01, 2 * 1.15, 0, OPINION_RIGHT, ""},
    {DOUBLES, 0.3, 0.01, 3, 0, OPINION_WRONG, "'y' of part 2 is off from the CPU's by 50%"},
    {DOUBLES, 0.3, 0.01, -2, 0, OPINION_WRONG, "by more than its own size"},
    {DOUBLES, 0.3, 0.01, 2, NAN, OPINION_WRONG, "NaN or infinity where the CPU has none"},
    {DOUBLES, 0.3, 0.01, 2, INFINITY, OPINION_WRONG, "NaN or infinity where the CPU has none"},
    /* The CPU overflows too. */
    {DOUBLES, 40000, 32, 2, 0, OPINION_RIGHT, ""},
    /* A real chip drops what is this small. */
    {DOUBLES, 1e-4, 1e-5, 0, 0, OPINION_RIGHT, ""},
    {DOUBLES, NAN, 0, 0, 1, OPINION_BAD_SAMPLE, "x holds a NaN"},
    /* Any rounding of the product changes the sine altogether. */
    {FUNCTION("T a = mul(x = x, y = fp16(3000)); T y = sin(x = a);"), 0.3, 0.0071, 1, 0,
     OPINION_RIGHT, ""},
    {FUNCTION("T y = no_such_op(x = x);"), 0.3, 0.01, 2, 0, OPINION_IMPOSSIBLE, "no_such_op"},
};

static engine_sample *sample_case(size_t number, void (*meanwhile)(uint16_t *input)) {
    uint16_t input[RIG_ELEMENTS];
    uint16_t output[RIG_ELEMENTS];
    for (int i = 0; i < RIG_ELEMENTS; i++) {
        double value = cases[number].first + i * cases[number].step;
        input[i] = half_from_double(value);
        output[i] = half_from_double(cases[number].scale * value + cases[number].shift);
    }
    return take_sample(rig_variant("case", cases[number].text), input, output, meanwhile);
}

START_TEST(only_what_float16_cannot_explain_is_wrong) {
    opinion result = judge(sample_case(_i, NULL), PLENTY);
    ck_assert_msg(result == cases[_i].expected, "%d: %s", result, rig_error.message);
    ck_assert_msg(strstr(rig_error.message, cases[_i].reason), "%s", rig_error.message);
}

START_TEST(an_input_that_changed_meanwhile_proves_nothing) {
    ck_assert_int_eq(judge(sample_case(2, change_one), PLENTY), OPINION_BAD_SAMPLE);
}

START_TEST(the_cpu_keeps_to_its_memory) {
    ck_assert_int_eq(judge(sample_case(2, NULL), 1), OPINION_IMPOSSIBLE);
}

START_TEST(samples_are_void_past_their_budget_until_some_are_freed) {
    enum {
        MEBIBYTES = 32,
        MOST = 256 / MEBIBYTES
    };
    const variant *source = rig_variant(
        "large", "func main<ios18>(tensor<fp16, [4096, 4096]> x) { tensor<fp16, [4096, 4096]> y = "
                 "relu(x = x); } -> (y);");
    uint16_t *tensor = allocate(MEBIBYTES << 20);
    engine_sample *samples[MOST];
    for (size_t i = 0; i < MOST; i++) {
        samples[i] = take_sample(source, tensor, tensor, NULL);
        ck_assert(samples[i]->is_void == (i == MOST - 1));
    }
    ck_assert_uint_le(samples[0]->bytes, (MEBIBYTES << 20) + (128 << 10));
    for (size_t i = 0; i < MOST; i++)
        sample_free(samples[i]);
    samples[0] = take_sample(source, tensor, tensor, NULL);
    ck_assert(!samples[0]->is_void);
    sample_free(samples[0]);
    free(tensor);
}

static uint16_t *read_as_halves(const char *path) {
    char *bytes;
    size_t size;
    REQUIRE(file_read(path, &bytes, &size, &rig_error));
    uint16_t *halves = allocate(size / 2);
    halves_from_floats(halves, (const float *)bytes, size / sizeof(float));
    free(bytes);
    return halves;
}

#define RECORDED CORPUS_FOLDER "/ane-attention"

START_TEST(what_a_real_chip_computed_is_right_and_its_input_is_not) {
    const variant *source =
        rig_variant("shapes", "func main<ios18>(tensor<fp16, [1, 768, 1, 64]> x) { tensor<fp16, "
                              "[1, 768, 1, 64]> out = relu(x = x); } -> (out);");
    uint16_t *input = read_as_halves(RECORDED "/input.x.f32");
    uint16_t *output = read_as_halves(RECORDED "/expected.out.f32");
    engine_sample *sample = take_sample(source, input, _i ? input : output, NULL);
    free(sample->parts[0].folder);
    sample->parts[0].folder = copy_string(RECORDED);
    ck_assert_int_eq(judge(sample, PLENTY), _i ? OPINION_WRONG : OPINION_RIGHT);
    free(input);
    free(output);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_loop_test(tests, only_what_float16_cannot_explain_is_wrong, 0,
                        sizeof cases / sizeof *cases);
    tcase_add_test(tests, an_input_that_changed_meanwhile_proves_nothing);
    tcase_add_test(tests, the_cpu_keeps_to_its_memory);
    tcase_add_test(tests, samples_are_void_past_their_budget_until_some_are_freed);
    if (access(RECORDED, R_OK) == 0)
        tcase_add_loop_test(tests, what_a_real_chip_computed_is_right_and_its_input_is_not, 0, 2);
    else
        printf("Skipped the recorded outputs: %s is absent.\n", RECORDED);
}
