/* The thread that loads, unloads and purges, so that evals of resident programs never wait for any
 * of that. These calls need the worker's lock, and only queue work. */
#pragma once

#include "daemon/worker/placements/placement.h"

void loader_start(void);

/* Has the program loaded, and compiled if need be. It ends in program_settle(). */
void loader_want(placement *subject, requester asker);

/* Queues a program that the compiler has finished with. */
void loader_resume(placement *subject);

/* Has a loaded program unloaded, once its running evals have ended. */
void loader_unload(placement *subject);

/* Calls that off, if evals are still in it. */
void loader_reprieve(placement *subject);

/* Answers the command, if not 0, once the engine has deleted what it keeps for that variant. */
void loader_purge(uint64_t command_id, const char *folder);

/* An eval has started or ended, or a pin has gone: a load that was waiting for room may now fit. */
void loader_reconsider(void);
