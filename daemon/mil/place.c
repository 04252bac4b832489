/* Error messages that point at a place in a program. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/mil/mil.h"

/* One line can hold a whole tensor, so only the bytes around the column are shown. */
enum {
    BYTES_BEFORE = 70,
    BYTES_SHOWN = 110,
    CAUSE_SIZE = 640 /* What is left of a message beside the place, the line and the caret. */
};

static const char *find_line(const mil_program *program, uint32_t line, size_t *length) {
    const char *start = program->text;
    const char *end = start + program->text_size;
    const char *stop = memchr(start, '\n', (size_t)(end - start));
    for (; line > 1 && stop; line--) {
        start = stop + 1;
        stop = memchr(start, '\n', (size_t)(end - start));
    }
    *length = (size_t)((stop ? stop : end) - start);
    if (*length > 0 && start[*length - 1] == '\r')
        --*length;
    return start;
}

static void append_excerpt(error_info *error, const mil_program *program, mil_position position) {
    size_t length;
    const char *line = find_line(program, position.line, &length);
    size_t column = position.column - 1 < length ? position.column - 1 : length;
    size_t first = column > BYTES_BEFORE ? column - BYTES_BEFORE : 0;
    size_t count = length - first < BYTES_SHOWN ? length - first : BYTES_SHOWN;
    char shown[BYTES_SHOWN + 1] = "";
    int indent = first ? (int)strlen("...") : 0;
    for (size_t i = 0; i < count; i++) {
        unsigned char byte = (unsigned char)line[first + i];
        shown[i] = (char)(byte < ' ' || byte == 0x7f ? ' ' : byte);
        bool continues_character = (byte & 0xc0) == 0x80;
        indent += first + i < column && !continues_character;
    }
    error_set(error, error->code, "%s\n  %s%s%s\n  %*s^", error->message, first ? "..." : "", shown,
              first + count < length ? "..." : "", indent, "");
}

static void report(error_info *error, error_code code, const mil_program *program,
                   mil_position position, const char *cause) {
    if (position.line == 0 || !program->text) {
        error_set(error, code, "%s: %s", program->file_name, cause);
        return;
    }
    error_set(error, code, "%s:%u:%u: %s", program->file_name, position.line, position.column,
              cause);
    append_excerpt(error, program, position);
}

void mil_error(error_info *error, error_code code, const mil_program *program,
               mil_position position, const char *format, ...) {
    char cause[CAUSE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    report(error, code, program, position, cause);
}

void mil_operation_error(error_info *error, error_code code, const mil_program *program,
                         const mil_operation *operation, const char *format, ...) {
    char cause[CAUSE_SIZE] = "";
    if (operation->position.line == 0) {
        const char *output = operation->output_count ? operation->outputs[0]->name : NULL;
        snprintf(cause, sizeof cause, "at %.100s%s%.100s(...): ", output ? output : "",
                 output ? " = " : "", operation->name);
    }
    size_t used = strlen(cause);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause + used, sizeof cause - used, format, arguments);
    va_end(arguments);
    report(error, code, program, operation->position, cause);
}
