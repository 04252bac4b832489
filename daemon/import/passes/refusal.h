/* Collects what the cpu engine cannot run, and words it for the user. */
#pragma once

#include "daemon/mil/mil.h"

typedef struct {
    const mil_operation *operation; /* NULL if the cause is the type of a port. */
    const char *reason;             /* With a guess at what a misspelt op was meant to be. */
    bool is_misspelt;
} cpu_refusal;

/* All zero but for `program` is an empty list. */
typedef struct {
    mil_program *program;
    size_t count;
    cpu_refusal *refusals;
} refusal_list;

/* A cpu_refusal_handler whose context is a refusal_list. */
void refusal_add(const mil_operation *operation, const char *reason, void *context);

/* Fills `error` with the first refusal and its place, and names other ops that were refused. */
void refusal_describe(const refusal_list *list, error_code code, error_info *error);
