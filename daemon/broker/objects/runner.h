/* What serves a model's Run requests: surfaces and a plan of the broker's own, used by one request
 * at a time. */
#pragma once

#include "daemon/broker/objects/plan.h"

typedef struct runner {
    unsigned references;
    plan *steps;
    bool is_known; /* To the worker. */
    bool is_busy;
} runner;

/* Checks a Run, and returns a new reference to its model's runner. `on_known` is called with the
 * session once a new runner can be used. */
runner *runner_for(const call *asked, void (*on_known)(session *client), error_info *error);

/* Does nothing with NULL. */
void runner_release(runner *server);

void runner_write_inputs(runner *server, const Aneb__Run *request);

/* Adds the outputs to the completion, and answers with it. */
void runner_reply(runner *server, call *asked, Aneb__Completion *completion);
