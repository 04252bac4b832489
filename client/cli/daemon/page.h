/* Lines on stdout, counted and fitted to a screen. All their text is escaped. */
#pragma once

#include "client/cli/support/terminal.h"

typedef struct {
    size_t columns;
    size_t most_lines; /* Later ones are counted and not printed, so 0 makes a dry run. */
    size_t lines;
} page;

/* One line, cut short if it is too wide. */
void page_line(page *out, text_style chosen, const char *format, ...) PRINTF_LIKE(3);

/* As many lines as the text needs, broken between words. */
void page_paragraph(page *out, text_style chosen, const char *format, ...) PRINTF_LIKE(3);

void page_gap(page *out);

/* Counts `lines` that the caller prints itself, and returns how many of them there is room for. */
size_t page_take(page *out, size_t lines);
