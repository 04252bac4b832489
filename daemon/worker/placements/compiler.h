/* The thread that compiles, one program at a time. */
#pragma once

#include "daemon/worker/placements/placement.h"

void compiler_start(void);

/* Queues a compile, after which the program goes back to the loader. Needs the worker's lock. */
void compiler_want(placement *subject);

/* Something that was compiled for the app came to nothing. A few such slow its compiles down. */
void compiler_note_failure(uint32_t app, int64_t now);
