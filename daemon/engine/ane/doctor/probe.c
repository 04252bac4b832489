#include "daemon/engine/ane/doctor/probe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/engine/ane/device.h"
#include "daemon/engine/ane/doctor/probe_text.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"

/* Of an output's peak. The chip's tables for activations stay below it, and its `atan` does not. */
#define TOLERANCE 0.015

/* The largest error, as a share of the peak. Infinite for a NaN. */
static double relative_error(const float *found, const float *expected, size_t count) {
    double error = 0;
    double peak = 0;
    for (size_t i = 0; i < count; i++) {
        error = isnan(found[i]) ? INFINITY : fmax(error, fabsf(found[i] - expected[i]));
        peak = fmax(peak, fabsf(expected[i]));
    }
    return error / peak;
}

static void judge(const trial *found, const trial *expected, probe_result *out) {
    double error = 0;
    for (size_t i = 0; i < found->tensor_count; i++) {
        size_t count = tensor_extent(&found->tensors[i].layout) / dtype_size(DTYPE_FLOAT16);
        if (found->tensors[i].is_output)
            error = fmax(error, relative_error(found->values[i], expected->values[i], count));
    }
    out->verdict = error <= TOLERANCE ? "yes" : "rough";
    if (error > TOLERANCE)
        snprintf(out->note, sizeof out->note, "error %.2g of the peak", error);
}

/* A copy that Apple kept from an earlier probe would answer in this one's place. */
static void clean_up(const char *folder, const trial *program) {
    path_buffer path;
    ane_engine.purge(path_join(path, folder, program->name));
    remove_tree(path);
}

/* The CPU goes first, so that a mistake in the probe is not taken for a refusal. It has no ops for
 * random numbers, for which one chip is known to give a fixed array. */
static bool compare(const char *folder, const trial *found, const trial *expected, bool is_random,
                    probe_result *out, error_info *error) {
    if (!is_random && !trial_run(&cpu_engine, folder, expected, error))
        return false;
    if (!trial_run(&ane_engine, folder, found, error)) {
        out->verdict = "no";
        return error->code == CODE_REFUSED;
    }
    if (is_random)
        *out = (probe_result){"rough", "its numbers cannot be checked"};
    else
        judge(found, expected, out);
    return true;
}

void probe_run(const probe *given, const char *folder, probe_result *out) {
    *out = (probe_result){0};
    probe_program found = {0};
    probe_program expected = {0};
    error_info error;
    bool has_answer = probe_program_write(given, this_device.target, &found, &error) &&
                      probe_program_write(given, this_device.target, &expected, &error);
    if (has_answer) {
        bool is_random = strstr(given->name, "random_") != NULL;
        clean_up(folder, &found.program);
        has_answer = compare(folder, &found.program, &expected.program, is_random, out, &error);
        clean_up(folder, &found.program);
    }
    if (!has_answer) {
        out->verdict = "unknown";
        snprintf(out->note, sizeof out->note, "%s", error.message);
    }
    probe_program_free(&found);
    probe_program_free(&expected);
}
