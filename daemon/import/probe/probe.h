/* `aneb-import drift` and `time`, which run a model's ops one by one for the command line. */
#pragma once

#include <stdio.h>

#include "daemon/import/split/split.h"

typedef struct {
    normal_options normal;
    split_options split; /* With a target, only the ops of CPU parts are timed. */
    const char *inputs;  /* A file for drift_find(). NULL asks for times. */
    double tolerance;
} probe_options;

/* Normalises the program, with the weight files under `folder`, and prints JSON. */
bool probe_write(mil_program *program, const char *folder, const probe_options *options, FILE *out,
                 error_info *error);
