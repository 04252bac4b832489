#include "client/cli/daemon/page.h"

#include <stdarg.h>
#include <string.h>

size_t page_take(page *out, size_t lines) {
    size_t room = out->lines < out->most_lines ? out->most_lines - out->lines : 0;
    out->lines += lines;
    return lines < room ? lines : room;
}

static void put(page *out, text_style chosen, const char *text, size_t bytes, const char *end) {
    if (page_take(out, 1)) {
        printf("%s%.*s%s%s\n", style(stdout, chosen), (int)bytes, text, end,
               style(stdout, STYLE_PLAIN));
    }
}

void page_gap(page *out) {
    put(out, STYLE_PLAIN, "", 0, "");
}

static long_text compose(const char *format, va_list arguments) {
    char text[2 * ERROR_MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    return escape(text);
}

void page_line(page *out, text_style chosen, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    long_text line = compose(format, arguments);
    va_end(arguments);
    size_t used;
    size_t bytes = text_fit(line.text, out->columns, &used);
    if (line.text[bytes] && out->columns > strlen(CUT_MARK)) {
        bytes = text_fit(line.text, out->columns - strlen(CUT_MARK), &used);
        put(out, chosen, line.text, bytes, CUT_MARK);
    } else {
        put(out, chosen, line.text, bytes, "");
    }
}

void page_paragraph(page *out, text_style chosen, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    long_text paragraph = compose(format, arguments);
    va_end(arguments);
    size_t used;
    size_t bytes;
    for (const char *rest = paragraph.text; (bytes = text_fit(rest, out->columns, &used)) > 0;) {
        size_t word_end = bytes;
        while (word_end > 0 && rest[word_end] && rest[word_end] != ' ')
            word_end--;
        bytes = word_end ? word_end : bytes;
        put(out, chosen, rest, bytes, "");
        rest += bytes + (rest[bytes] == ' ');
    }
}
