/* Imports a program in a folder of its own, and evaluates the result on the CPU. In its text,
 * `fp16[2, 3]` is short for `tensor<fp16, [2, 3]>`. */
#pragma once

#include "daemon/import/import.h"
#include "daemon/os/files.h"
#include "import.pb-c.h"
#include "tests/unit/unit.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define TRIAL_FIRST_PART "parts/0/program"

enum {
    TRIAL_MAX_PORTS = 6,
    TRIAL_MAX_ELEMENTS = 4096
};

typedef struct {
    path_buffer folder;  /* The program's. */
    path_buffer variant; /* Inside it. */
    normal_options options;
    split_options split;
    error_info error;
    Aneb__VariantDescription *description; /* These two are set by an import that succeeds. */
    char *text; /* Of a split, its first program's, or NULL if no part is on the ANE. */
} trial;

/* The inputs, then the outputs, in the order of the normalised text. */
typedef struct {
    size_t counts[TRIAL_MAX_PORTS];
    double values[TRIAL_MAX_PORTS][TRIAL_MAX_ELEMENTS];
} trial_tensors;

/* `functions` is what stands between the program's braces, from line 2. */
void trial_start(trial *test, const char *functions);
void trial_add_file(trial *test, const char *name, const void *bytes, size_t size);

/* May be repeated with other options. */
bool trial_import(trial *test);
void trial_must_import(trial *test);

/* Evaluates the first function of the variant's folder `form`, on the inputs in `tensors`. */
void trial_eval(const trial *test, const char *form, trial_tensors *tensors);

void trial_end(trial *test);
