/* Finds an op's row among the families' tables. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"
#include "daemon/mil/signatures.h"

#define FAMILY(table) extern const op_row table[];
#include "daemon/engine/cpu/ops/families.h"
#undef FAMILY

/* The planner takes a constant's value from its variable, so this row is only for listing. */
static const op_row constant_ops[] = {{.name = "const"}, {0}};

static const op_row *const families[] = {
    constant_ops,
#define FAMILY(table) table,
#include "daemon/engine/cpu/ops/families.h"
};

enum {
    MAX_ROWS = 256
};

static op_row rows[MAX_ROWS]; /* By name. */
static size_t row_count;

static int compare_rows(const void *first, const void *second) {
    return strcmp(((const op_row *)first)->name, ((const op_row *)second)->name);
}

static void sort_rows(void) {
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        for (const op_row *row = families[i]; row->name; row++) {
            assert(row_count < MAX_ROWS);
            rows[row_count] = *row;
            rows[row_count++].arguments = mil_signature(row->name);
        }
    }
    qsort(rows, row_count, sizeof *rows, compare_rows);
}

static size_t count_rows(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, sort_rows);
    return row_count;
}

const op_row *op_find_row(const char *name) {
    return bsearch(&(op_row){.name = name}, rows, count_rows(), sizeof *rows, compare_rows);
}

bool cpu_has_op(const char *name) {
    return op_find_row(name) != NULL;
}

const char *cpu_op_name(size_t index) {
    return index < count_rows() ? rows[index].name : NULL;
}
