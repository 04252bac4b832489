/* Aligned columns on stdout. Cells are escaped, and are cut to fit a terminal's width. */
#pragma once

#include "client/cli/support/terminal.h"

typedef struct {
    const char *heading;
    bool right;    /* Aligned as a number. */
    bool elastic;  /* May be cut short on a narrow terminal. */
    bool optional; /* May be left out, with all after it, on a narrower one. */
} table_column;

typedef struct {
    const table_column *columns; /* Ends with a NULL heading. */
    struct table_cell *cells;
    size_t cell_count;
    size_t capacity;
} table;

/* Start with `table rows = {.columns = columns};`, and add whole rows, cell by cell. */
void table_add(table *rows, const char *format, ...) PRINTF_LIKE(2);

/* Styles the cell that was added last. */
void table_style(table *rows, text_style chosen);

/* Prints the headings and rows, and frees the cells. */
void table_print(table *rows);
