#include "client/cli/support/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "client/cli/support/memory.h"
#include "proto/base/text.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR
};

long_text escape(const char *text) {
    long_text out;
    text_escape(out.text, sizeof out.text, text, false);
    return out;
}

long_text escape_lines(const char *text) {
    long_text out;
    text_escape(out.text, sizeof out.text, text, true);
    return out;
}

/* Three digits, in the largest of the units that leaves at least one before the point. */
static short_text format_scaled(double value, double step, const char *const *units) {
    while (units[1] && value >= 999.5) {
        value /= step;
        units++;
    }
    int decimals = (value < 99.95) + (value < 9.995);
    short_text out;
    snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, *units);
    return out;
}

static short_text format_whole(double value, const char *unit) {
    short_text out;
    snprintf(out.text, sizeof out.text, "%.0f%s", value, unit);
    return out;
}

short_text format_bytes(double bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", NULL};
    return bytes < 1000 ? format_whole(bytes, " B") : format_scaled(bytes, 1024, units);
}

short_text format_count(double count) {
    static const char *const units[] = {"", "k", "M", "G", "T", NULL};
    return count < 10000 ? format_whole(count, "") : format_scaled(count, 1000, units);
}

short_text format_seconds(double seconds) {
    static const char *const units[] = {" us", " ms", " s", NULL};
    if (seconds < MINUTE)
        return format_scaled(seconds * 1e6, 1000, units);
    long whole = (long)seconds;
    short_text out;
    if (whole < HOUR)
        snprintf(out.text, sizeof out.text, "%ldm %lds", whole / MINUTE, whole % MINUTE);
    else if (whole < DAY)
        snprintf(out.text, sizeof out.text, "%ldh %ldm", whole / HOUR, whole % HOUR / MINUTE);
    else
        snprintf(out.text, sizeof out.text, "%ldd %ldh", whole / DAY, whole % DAY / HOUR);
    return out;
}

short_text format_age(double seconds) {
    if (seconds < MINUTE)
        return format_whole(seconds > 0 ? floor(seconds) : 0, "s ago");
    if (seconds < HOUR)
        return format_whole(floor(seconds / MINUTE), "m ago");
    if (seconds < DAY)
        return format_whole(floor(seconds / HOUR), "h ago");
    return format_whole(floor(seconds / DAY), "d ago");
}

short_text format_share(double fraction) {
    short_text out;
    snprintf(out.text, sizeof out.text, "%g%%", floor(1000 * fraction) / 10);
    return out;
}

const char *plural(double count) {
    return count == 1 ? "" : "s";
}

short_text format_bar(double fraction, int width) {
    short_text out;
    snprintf(out.text, sizeof out.text, "[%*s]", width, "");
    memset(out.text + 1, '|', (size_t)lround(fmin(fmax(fraction, 0), 1) * width));
    return out;
}

bool terminal_is_live(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *style(FILE *stream, text_style chosen) {
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_HEADING] = "\033[1m",  [STYLE_FAINT] = "\033[2m",
        [STYLE_GOOD] = "\033[32m", [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[31m",
    };
    const char *refusal = getenv("NO_COLOR");
    return terminal_is_live(stream) && !(refusal && *refusal) ? codes[chosen] : "";
}

terminal_size terminal_measure(FILE *stream) {
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return (terminal_size){0};
    return (terminal_size){.columns = size.ws_col, .rows = size.ws_row};
}

size_t text_fit(const char *text, size_t columns, size_t *used) {
    size_t bytes = 0;
    *used = 0;
    while (text[bytes]) {
        size_t length = 1;
        while ((text[bytes + length] & 0xc0) == 0x80)
            length++;
        wchar_t character;
        int width = mbtowc(&character, text + bytes, length) > 0 ? wcwidth(character) : -1;
        size_t taken = width < 0 ? 1 : (size_t)width;
        if (*used + taken > columns)
            break;
        *used += taken;
        bytes += length;
    }
    return bytes;
}

void print_notice(text_style label_style, const char *label, const char *format, ...) {
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "aneb: %s%s:%s %s\n", style(stderr, label_style), label,
            style(stderr, STYLE_PLAIN), escape_lines(message).text);
}

void print_json(json_t *value) {
    json_dumpf(require_memory(value), stdout, JSON_INDENT(2) | JSON_STYLE);
    putchar('\n');
    json_decref(value);
}

json_t *json_text(const char *text) {
    size_t size = strlen(text) + 1;
    char *valid = allocate_array(size, 1);
    text_copy(valid, size, text);
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

json_t *json_figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}
