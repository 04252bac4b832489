/* The JSON of `aneb check`: a model's parts, and each rule that holds in it, with its places. */
#pragma once

#include <jansson.h>

#include "daemon/import/split/split.h"

/* An array of the findings in all functions, those that keep the most work off the ANE first. */
json_t *findings_list(const split_plan *plan);

json_t *findings_parts(const split_plan *plan, const split_function *function);

/* An array of what the cpu engine cannot run: each reason once, at its first place. */
json_t *findings_for_cpu(const normal_program *normal);

/* An op's name, output, line and column. */
json_t *findings_place(const mil_operation *operation);

/* A count of FLOPs or bytes: an integer wherever a double can hold one exactly. */
json_t *findings_figure(double value);
