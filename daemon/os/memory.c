#include "daemon/os/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/log.h"

void *require_memory(void *memory) {
    if (!memory) {
        log_write(LOG_LEVEL_ERROR, "out of memory; exiting");
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t bytes) {
    return allocate_array(1, bytes);
}

void *allocate_array(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate_array(void *array, size_t count, size_t size) {
    size_t bytes;
    bool overflows = __builtin_mul_overflow(count, size, &bytes);
    return require_memory(overflows ? NULL : realloc(array, bytes ? bytes : 1));
}

void *grow_array(void *array, size_t count, size_t size) {
    bool is_full = (count & (count - 1)) == 0; /* The room doubles at each power of two. */
    return is_full ? reallocate_array(array, 2 * count + 1, size) : array;
}

void *copy_bytes(const void *bytes, size_t size) {
    void *copy = allocate(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *copy_string(const char *text) {
    return require_memory(strdup(text));
}

char *format_string(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return require_memory(length < 0 ? NULL : text);
}
