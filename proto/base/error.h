/* How a failure travels: a code for programs, and a message that names the cause and the cure. */
#pragma once

#include <stdbool.h>

/* The numbers are those of `Code` in aneb.proto, which describes each. */
typedef enum {
    CODE_OK,
    CODE_AGAIN,
    CODE_INVALID_ARGUMENT,
    CODE_INVALID_MODEL,
    CODE_UNSUPPORTED,
    CODE_NOT_FOUND,
    CODE_LIMIT,
    CODE_BUSY,
    CODE_NO_MEMORY,
    CODE_IO,
    CODE_NO_DAEMON,
    CODE_DISCONNECTED,
    CODE_PROTOCOL,
    CODE_DENIED,
    CODE_UNAVAILABLE,
    CODE_REFUSED,
    CODE_DEVICE,
    CODE_QUARANTINED,
    CODE_TIMEOUT,
    CODE_EXPIRED,
    CODE_CANCELLED,
    CODE_LOST,
    CODE_INTERNAL,
} error_code;

enum {
    ERROR_MESSAGE_SIZE = 1024
};

typedef struct {
    error_code code;
    char message[ERROR_MESSAGE_SIZE];
} error_info;

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Fills `error`. An argument may be its own old message, to put context around it. */
void error_set(error_info *error, error_code code, const char *format, ...) PRINTF_LIKE(3);

/* Fills `error` from errno: the message is "<formatted text>: <errno's text>". */
void error_set_system(error_info *error, const char *format, ...) PRINTF_LIKE(2);

/* A function that can fail returns whether it succeeded and takes an error_info last, so that a
 * failure is one line: `return FAIL(error, CODE_LIMIT, "...")`. These are macros so that compilers
 * and analysers can see the false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_SYSTEM(...) (error_set_system(__VA_ARGS__), false)

/* "invalid_model" for CODE_INVALID_MODEL; "unknown" for a code of a later release. */
const char *error_code_name(error_code code);
