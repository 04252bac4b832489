/* The JSON of `aneb check`: each constraint that a program meets, with its places. */
#pragma once

#include <jansson.h>

#include "daemon/import/passes/normalise.h"

/* Appends to the array `findings`. Call it on the program as read, then on the normalised one. */
void findings_add(json_t *findings, mil_program *program, bool before_rewrites);

/* An array of what the cpu engine cannot run: each reason once, at its first place. */
json_t *findings_for_cpu(const normal_program *normal);

/* An op's name, output, line and column. */
json_t *findings_place(const mil_operation *operation);
