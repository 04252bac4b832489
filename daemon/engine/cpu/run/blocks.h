/* The large blocks of memory that a program holds: its constants, and what its evals work in. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "proto/base/error.h"

typedef struct {
    char *base;
    size_t bytes;
    bool is_mapped;
} memory_block;

/* Zero-filled, and aligned to 64 bytes. */
bool block_allocate(memory_block *block, size_t bytes, error_info *error);

/* Safe on a zeroed block. */
void block_free(memory_block *block);

/* All of a program's functions and bindings share one workspace. An eval that finds it taken, as by
 * one that is paused, gets another for as long as it lasts. Any thread may take and return one. */
typedef struct {
    memory_block usual;
    atomic_bool is_taken;
} workspace_pool;

bool workspaces_create(workspace_pool *pool, size_t bytes, error_info *error);
void workspaces_free(workspace_pool *pool);

bool workspace_take(workspace_pool *pool, memory_block *out, error_info *error);

/* Zeroes `workspace`, and does nothing if it was. */
void workspace_return(workspace_pool *pool, memory_block *workspace);
