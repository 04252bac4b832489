/* Building JSON in the daemon. */
#pragma once

#include <jansson.h>

/* From now on Jansson allocates as memory.h does, so none of its calls fails for lack of memory. */
void json_never_fail(void);

/* A string, with any byte that is not UTF-8 replaced; null for NULL. */
json_t *json_text(const char *text);

/* Takes over `value`. */
static inline void json_put(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value);
}
