/* The constants that a program's steps read, as one block: in memory, or in a file to map. */
#pragma once

#include "daemon/engine/cpu/run/loaded.h"

typedef struct {
    cpu_graph *graph;
    cpu_storage *storage;
} constant_entry;

typedef struct {
    constant_entry *entries; /* Each distinct constant once, in the order of their places. */
    size_t count;
    size_t bytes;         /* With the header. */
    uint64_t fingerprint; /* Of what is where, and of this release. */
} constant_table;

/* Sets the place of each constant of the scheduled graphs. The caller frees table.entries. */
constant_table constants_place(cpu_graph *graphs, size_t graph_count);

/* Computes them into zeroed memory. */
bool constants_fill(const constant_table *table, char *base, uint64_t budget, error_info *error);

/* Computes them one at a time into a file, which appears only when it is whole. */
bool constants_write(const constant_table *table, const char *path, uint64_t budget,
                     error_info *error);

/* CODE_NOT_FOUND unless the file holds exactly these. */
bool constants_map(const constant_table *table, const char *path, memory_block *out,
                   error_info *error);
