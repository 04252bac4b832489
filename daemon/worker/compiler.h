/* The thread that compiles, one program at a time. */
#pragma once

#include "daemon/worker/program.h"

void compiler_start(void);

/* Queues a compile, after which the program goes back to the loader. Needs the worker's lock. */
void compiler_want(program *subject);
