/* The engine that a worker drives. It runs a variant part by part: each on the device's own engine,
 * or on the CPU's where a split says so. A variant that is no split is one part.
 *
 * It also seals what those engines leave in the cache, and checks the seals before each load. Its
 * evals go through advance() alone, and its purge() takes the folder of one program. */
#pragma once

#include "daemon/engine/engine.h"

/* Call it once. The result has the name of `device`, which may be `cpu` itself. */
const engine *split_engine_over(const engine *device, const engine *cpu);

/* Removes what compile() left in a variant's folder, and any folders that are then empty. Calls
 * `purge` with the folder of each of the device's programs. */
void split_discard_compiled(const variant *source, void (*purge)(const char *folder));
