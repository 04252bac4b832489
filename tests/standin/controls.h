/* What a test has told the stand-in to do. README.md describes each control. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    /* Each of these three groups is in the order compile, load, eval. */
    CONTROL_COMPILE,
    CONTROL_LOAD,
    CONTROL_EVAL,
    CONTROL_COMPILE_TIMES,
    CONTROL_LOAD_TIMES,
    CONTROL_EVAL_TIMES,
    CONTROL_COMPILE_RATE,
    CONTROL_LOAD_RATE,
    CONTROL_EVAL_RATE,
    CONTROL_SEED,
    CONTROL_COMPILE_MS,
    CONTROL_LOAD_MS,
    CONTROL_DISPATCH_US,
    CONTROL_SLEEP,
    CONTROL_LOAD_CAP,
    CONTROL_FORGET,
    CONTROL_TARGET,
    CONTROL_REFUSE_OP,
    CONTROL_WRONG_OP,
    CONTROL_CLIENT_ROUTE,
    CONTROL_CACHE,
    CONTROL_SELF_TEST,
    CONTROL_HAS_ANE,
    CONTROL_OS_BUILD,
    CONTROL_DROP,
    CONTROL_RETYPE,
    CONTROL_COUNT_OBJECTS,
    CONTROL_COUNT
} control;

enum {
    CONTROL_VALUE_SIZE = 112
};

/* An empty value is one that is not set. */
typedef struct {
    char values[CONTROL_COUNT][CONTROL_VALUE_SIZE];
} controls;

/* Finds the markers, such as standin_dispatch_us_200, in a program's text. */
void controls_from_markers(const char *text, controls *out);

/* What holds now: the environment, under the control file, under `marked` (which may be NULL). */
void controls_read(const controls *marked, controls *out);

double control_number(const controls *given, control which, double otherwise);
bool control_is(const controls *given, control which, const char *value);

/* Whether the control is a list, such as "gelu,softmax", that has the word. */
bool control_has(const controls *given, control which, const char *word);
bool is_listed(const char *list, const char *word);
