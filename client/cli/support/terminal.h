/* Output for people: users' text made inert, colour, and numbers with units. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "proto/base/error.h"

/* Text returned by value. Use it within the expression: printf("%s", format_bytes(n).text). */
typedef struct {
    char text[32];
} short_text;

typedef struct {
    char text[4 * ERROR_MESSAGE_SIZE];
} long_text;

/* With control characters written out. Whatever a user, a file or the daemon named goes through
 * one of these before it is printed; tables and notices do so themselves. */
long_text escape(const char *text);
long_text escape_lines(const char *text); /* Leaves line breaks. */

short_text format_bytes(double bytes);     /* "1.5 MiB" */
short_text format_seconds(double seconds); /* "95 us", "1.20 ms", "3h 5m" */
short_text format_age(double seconds);     /* "12s ago", "3h ago" */
short_text format_count(double count);     /* "9999", "12.3k", "4.56M" */
short_text format_share(double fraction);  /* "97.3%". Rounded down: only all of it is "100%". */

/* "s" unless the count is one. */
const char *plural(double count);

/* "[|||   ]", with `width` places between the brackets; at most 29. */
short_text format_bar(double fraction, int width);

typedef enum {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
} text_style;

/* The codes that start a style; STYLE_PLAIN ends it. "" for a pipe, or if NO_COLOR is set. */
const char *style(FILE *stream, text_style chosen);

/* Whether the stream is a terminal that can move its cursor. */
bool terminal_is_live(FILE *stream);

/* Both are 0 if the stream is no terminal. */
typedef struct {
    size_t columns;
    size_t rows;
} terminal_size;

terminal_size terminal_measure(FILE *stream);

/* Ends text that was cut to fit. */
#define CUT_MARK ".."

/* The bytes of `text` that fit in `columns`; `*used` gets the columns that those take. */
size_t text_fit(const char *text, size_t columns, size_t *used);

/* Prints "aneb: LABEL: message" to stderr, escaped but for its line breaks. */
void print_notice(text_style label_style, const char *label, const char *format, ...)
    PRINTF_LIKE(3);

/* ASCII only, so that the control characters beyond it are escaped too. */
#define JSON_STYLE (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

/* Prints the value to stdout, and releases it. */
void print_json(json_t *value);

/* A JSON string of any bytes. */
json_t *json_text(const char *text);

/* A JSON number, or null for NaN and infinity, which JSON lacks. */
json_t *json_figure(double value);
