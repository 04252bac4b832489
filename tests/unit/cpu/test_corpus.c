/* Public programs against results from elsewhere. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "tests/unit/cpu/snippet.h"

static float *read_floats(const char *path, size_t count) {
    char *bytes = NULL;
    size_t size = 0;
    error_info error = {0};
    ck_assert_msg(file_read(path, &bytes, &size, &error), "%s", error.message);
    ck_assert_msg(size == count * sizeof(float), "%s has %zu bytes", path, size);
    return (float *)bytes;
}

static tensor_layout as_floats(const tensor_layout *layout) {
    tensor_layout floats = *layout;
    floats.dtype = DTYPE_FLOAT32;
    tensor_pack(&floats);
    return floats;
}

/* Runs a program of one input and one output, and returns the output's `count` floats. */
static float *run(const char *folder, const char *input_path, size_t count) {
    cpu_program *program = NULL;
    error_info error = {0};
    ck_assert_msg(cpu_program_load(folder, NULL, &program, &error), "%s", error.message);
    const cpu_port *ports = cpu_program_function(program, 0)->ports;
    tensor_layout in = as_floats(&ports[0].layout);
    tensor_layout out = as_floats(&ports[1].layout);
    ck_assert_msg(tensor_extent(&out) == count * sizeof(float), "the output has another size");
    void *buffers[] = {allocate(tensor_extent(&in)), allocate(tensor_extent(&out))};
    float *input = read_floats(input_path, tensor_extent(&in) / sizeof(float));
    tensor_copy(&ports[0].layout, buffers[0], &in, input);
    cpu_binding *binding = NULL;
    ck_assert_msg(cpu_bind(program, 0, buffers, &binding, &error) && cpu_eval(binding, &error),
                  "%s", error.message);
    float *output = allocate(tensor_extent(&out));
    tensor_copy(&out, output, &ports[1].layout, buffers[1]);
    cpu_unbind(binding);
    cpu_program_free(program);
    free(buffers[0]);
    free(buffers[1]);
    free(input);
    return output;
}

START_TEST(attention_is_within_3_percent_of_a_real_ane) {
    const size_t count = (size_t)768 * 64;
    float *found =
        run(CORPUS_FOLDER "/ane-attention", CORPUS_FOLDER "/ane-attention/input.x.f32", count);
    float *expected = read_floats(CORPUS_FOLDER "/ane-attention/expected.out.f32", count);
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fmaxf(peak, fabsf(expected[i]));
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(found[i] - expected[i]) <= 0.03F * peak))
            ck_abort_msg("element %zu is %g, not %g", i, found[i], expected[i]);
    }
    free(found);
    free(expected);
}
END_TEST

START_TEST(mnist_says_7) {
    float *scores =
        run(CORPUS_FOLDER "/mnist/base.mlmodelc", CORPUS_FOLDER "/mnist/input.Input3.f32", 10);
    for (size_t digit = 0; digit < 10; digit++)
        ck_assert_msg(digit == 7 || scores[digit] < scores[7], "%zu scores higher", digit);
    free(scores);
}
END_TEST

void add_corpus_tests(TCase *tests) {
    if (access(CORPUS_FOLDER, R_OK) != 0) {
        printf("Skipped the corpus tests: %s is absent.\n", CORPUS_FOLDER);
        fflush(stdout);
        return;
    }
    tcase_add_test(tests, attention_is_within_3_percent_of_a_real_ane);
    tcase_add_test(tests, mnist_says_7);
}
