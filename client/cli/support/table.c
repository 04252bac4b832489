#include "client/cli/support/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "client/cli/support/memory.h"

enum {
    WIDE_GAP = 2,
    NARROW_GAP = 1,
    NARROWEST = 6,
    CUT_MARK_WIDTH = sizeof CUT_MARK - 1
};

struct table_cell {
    char *text;
    text_style style;
};

void table_add(table *rows, const char *format, ...) {
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (rows->cell_count == rows->capacity) {
        rows->capacity = 2 * rows->capacity + 16;
        rows->cells = require_memory(realloc(rows->cells, rows->capacity * sizeof *rows->cells));
    }
    rows->cells[rows->cell_count++] =
        (struct table_cell){format_string("%s", escape(text).text), STYLE_PLAIN};
}

void table_style(table *rows, text_style chosen) {
    rows->cells[rows->cell_count - 1].style = chosen;
}

static size_t width_of(const char *text) {
    size_t width;
    text_fit(text, SIZE_MAX, &width);
    return width;
}

static size_t *measure_columns(const table *rows, size_t count) {
    size_t *widths = allocate_array(count, sizeof *widths);
    for (size_t column = 0; column < count; column++) {
        widths[column] = width_of(rows->columns[column].heading);
        for (size_t cell = column; cell < rows->cell_count; cell += count) {
            size_t width = width_of(rows->cells[cell].text);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    return widths;
}

/* The columns before the first optional one that cannot fit, however the others are cut. */
static size_t count_shown(const table *rows, size_t count, const size_t *widths, size_t room) {
    size_t least = 0;
    for (size_t i = 0; i < count; i++) {
        const table_column *column = &rows->columns[i];
        least += column->elastic && widths[i] > NARROWEST ? NARROWEST : widths[i];
        if (least > room && column->optional)
            return i;
        least += NARROW_GAP;
    }
    return count;
}

/* Narrows the gaps, then takes from the widest elastic column until the table fits or none has more
 * to give. Returns the gap. */
static size_t fit_columns(const table *rows, size_t count, size_t *widths, size_t room) {
    size_t total = 0;
    for (size_t column = 0; column < count; column++)
        total += widths[column];
    if (total + WIDE_GAP * (count - 1) <= room)
        return WIDE_GAP;
    for (total += NARROW_GAP * (count - 1); total > room; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < count; column++) {
            if (rows->columns[column].elastic && widths[column] > (widest ? *widest : NARROWEST))
                widest = &widths[column];
        }
        if (!widest)
            break;
        --*widest;
    }
    return NARROW_GAP;
}

/* Spaces are owed rather than printed, so that no line ends in them. */
static void print_cell(const char *text, text_style chosen, const table_column *column,
                       size_t width, size_t gap, size_t *owed) {
    bool cut = width_of(text) > width;
    size_t used;
    size_t bytes = text_fit(text, cut ? width - CUT_MARK_WIDTH : width, &used);
    size_t padding = width - used - (cut ? CUT_MARK_WIDTH : 0);
    if (column->right)
        *owed += padding;
    if (*text) {
        bool styled = chosen != STYLE_PLAIN;
        printf("%*s%s%.*s%s%s", (int)*owed, "", styled ? style(stdout, chosen) : "", (int)bytes,
               text, cut ? CUT_MARK : "", styled ? style(stdout, STYLE_PLAIN) : "");
        *owed = 0;
    }
    *owed += gap + (column->right ? 0 : padding);
}

/* `cells` is NULL for the headings. */
static void print_row(const table *rows, const struct table_cell *cells, size_t count,
                      const size_t *widths, size_t gap) {
    size_t owed = 0;
    for (size_t i = 0; i < count; i++) {
        const table_column *column = &rows->columns[i];
        print_cell(cells ? cells[i].text : column->heading, cells ? cells[i].style : STYLE_HEADING,
                   column, widths[i], gap, &owed);
    }
    putchar('\n');
}

void table_print(table *rows) {
    size_t count = 0;
    while (rows->columns[count].heading)
        count++;
    assert(count > 0 && rows->cell_count % count == 0);
    size_t *widths = measure_columns(rows, count);
    size_t room = terminal_measure(stdout).columns;
    room = room ? room : SIZE_MAX;
    size_t shown = count_shown(rows, count, widths, room);
    size_t gap = fit_columns(rows, shown, widths, room);
    print_row(rows, NULL, shown, widths, gap);
    for (size_t first = 0; first < rows->cell_count; first += count)
        print_row(rows, rows->cells + first, shown, widths, gap);
    for (size_t i = 0; i < rows->cell_count; i++)
        free(rows->cells[i].text);
    free(widths);
    free(rows->cells);
    *rows = (table){.columns = rows->columns};
}
