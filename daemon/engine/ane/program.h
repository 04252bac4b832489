/* A variant's life in Apple's hands: compiled, loaded, purged.
 *
 * Apple owns the compiled copy. All that we keep is the file ane/ROUTE in the variant's folder,
 * which says by being there that it has compiled by that route. */
#pragma once

#include "daemon/engine/ane/procedure.h"

struct engine_program {
    apple_model model;
    const variant *source;
    procedure *procedures; /* One for each function. */
};

/* As compile(), load(), unload() and purge() in engine.h. */
bool program_compile(const model_route *route, const variant *source, error_info *error);
bool program_load(const model_route *route, const variant *source, bool just_compiled,
                  engine_program **out, error_info *error);
void program_unload(engine_program *program);
void program_purge(const char *variant_folder);
