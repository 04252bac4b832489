/* One folder of MIL in Apple's hands, by either route. No exception gets past these calls. */
#pragma once

#include "daemon/engine/ane/route.h"

/* All zero means none. */
typedef struct {
    const model_route *route;
    char *folder;
    object object;
    bool is_loaded;
    bool found_no_room; /* Why its load failed. */
} apple_model;

/* After device_open(). Fails with CODE_UNAVAILABLE if the framework lacks what the route needs. */
bool model_open(const model_route *route, const char *folder, const char *key, apple_model *out,
                error_info *error);

/* Unloads it if need be. Only then, with its object released, does Apple free the slot. */
void model_close(apple_model *model);

/* Fails with CODE_NOT_FOUND if Apple has no compiled copy. */
bool model_find_compiled(apple_model *model, error_info *error);

bool model_compile(apple_model *model, error_info *error);
bool model_load(apple_model *model, error_info *error);
bool model_evaluate(const apple_model *model, object request, error_info *error);

/* Deletes Apple's compiled copy. */
void model_purge(apple_model *model);
