#include "daemon/os/json.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/os/memory.h"
#include "proto/base/text.h"

void json_never_fail(void) {
    json_set_alloc_funcs(allocate, free);
}

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    size_t size = strlen(text) + 1;
    char *valid = allocate(size);
    text_copy(valid, size, text);
    json_t *string = json_string(valid);
    free(valid);
    return string;
}
