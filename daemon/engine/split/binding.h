/* A function of a split, tied to its memory. The tensors between its parts are its own. */
#pragma once

#include "daemon/engine/split/wiring.h"

/* As bind(), advance(), abandon() and unbind() in engine.h. */
bool split_bind(const split_function *function, const engine_buffer *buffers, engine_binding **out,
                error_info *error);
bool split_advance(engine_binding *binding, engine_run *run, error_info *error);
void split_abandon(engine_binding *binding);
void split_unbind(engine_binding *binding);
