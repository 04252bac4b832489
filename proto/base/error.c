#include "proto/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/text.h"

static void format_message(error_info *error, const char *format, va_list arguments) {
    char message[ERROR_MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    text_copy(error->message, sizeof error->message, message);
}

void error_set(error_info *error, error_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_message(error, format, arguments);
    va_end(arguments);
    error->code = code;
}

void error_set_system(error_info *error, const char *format, ...) {
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, format, arguments);
    va_end(arguments);
    bool lacks_descriptors = cause == EMFILE || cause == ENFILE;
    error_code code = cause == ENOMEM ? CODE_NO_MEMORY : lacks_descriptors ? CODE_LIMIT : CODE_IO;
    bool disk_is_full = cause == ENOSPC || cause == EDQUOT;
    const char *cure = disk_is_full        ? "; free some disk space, or run `aneb cache prune`"
                       : lacks_descriptors ? "; raise ulimit -n"
                                           : "";
    error_set(error, code, "%s: %s%s", error->message, strerror(cause), cure);
}

#define NAME_OF_CODE(name, text) text,

const char *error_code_name(error_code code) {
    static const char *const names[] = {ERROR_CODES(NAME_OF_CODE)};
    return (size_t)code < sizeof names / sizeof *names ? names[code] : "unknown";
}
