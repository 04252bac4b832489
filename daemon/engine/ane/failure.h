/* Turns Apple's errors into a code that the worker can act on, a cause and a cure. */
#pragma once

#include "daemon/engine/ane/objc/runtime.h"

typedef enum {
    STEP_COMPILE = 1,
    STEP_LOAD = 2,
    STEP_EVAL = 4,
    STEP_UNLOAD = 8,
} failure_step;

enum {
    FAILURE_TEXT_SIZE = 512
};

/* An NSError as plain data. */
typedef struct {
    char domain[64]; /* Empty if the framework gave no error. */
    long code;
    bool lost_service;            /* It, or an error under it, is a broken XPC connection. */
    char text[FAILURE_TEXT_SIZE]; /* Its description, then those under it, on one line. */
} apple_failure;

/* Under ns_protect(). */
void failure_read(object nserror, apple_failure *out);

/* Only a failure that is known to be the program's own is CODE_REFUSED, since that is remembered.
 */
void failure_explain(const apple_failure *failure, failure_step step, error_info *error);

/* Whether the engine says that it is full, and so nothing about the program's compiled copy. */
bool failure_is_for_room(const apple_failure *failure, failure_step step);

/* Whether the call met the engine powering up or down, or was preempted, and may work at once. */
bool failure_is_momentary(const apple_failure *failure, failure_step step);
