#include "client/lib/base/boundary.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Statuses are the wire's codes. One has another name, as ANEB_DEVICE_* are the devices. */
#define ANEB_DEVICE ANEB_DEVICE_FAILED
#define CHECK_STATUS(name, text) static_assert((int)CODE_##name == (int)ANEB_##name, text);
ERROR_CODES(CHECK_STATUS)

enum {
    /* No release's options will be larger, so a larger size is an uninitialised one. */
    LARGEST_OPTIONS = 4096
};

error_info *last_error(void) {
    static _Thread_local error_info error;
    return &error;
}

aneb_status status_of(bool succeeded) {
    return succeeded ? ANEB_OK : (aneb_status)last_error()->code;
}

bool options_read(void *out, size_t size, const void *given, error_info *error) {
    memset(out, 0, size);
    if (!given)
        return true;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > LARGEST_OPTIONS)
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "the options' size is %zu; set `.size = sizeof options`", given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return FAIL(error, CODE_UNSUPPORTED,
                        "an option is set that libaneb " ANEB_RELEASE " does not have; upgrade it");
    memcpy(out, given, given_size < size ? given_size : size);
    return true;
}

void *allocate(size_t count, size_t size, error_info *error) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        (void)FAIL_NO_MEMORY(error);
    return memory;
}

char *duplicate(const char *text, error_info *error) {
    size_t size = strlen(text) + 1;
    char *copy = allocate(size, 1, error);
    return copy ? memcpy(copy, text, size) : NULL;
}

const char *aneb_last_error(void) {
    return last_error()->message;
}

const char *aneb_status_name(aneb_status status) {
    return error_code_name((error_code)status);
}

const char *aneb_version(void) {
    return ANEB_RELEASE;
}

void aneb_free(void *memory) {
    free(memory);
}
