#include "client/cli/support/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *require_memory(void *memory) {
    if (memory)
        return memory;
    fputs("aneb: error: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *allocate_array(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size));
}

char *format_string(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return require_memory(length < 0 ? NULL : text);
}
