#include "daemon/engine/cpu/run/blocks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/engine/cpu/kernels/kernel.h"
#include "daemon/engine/cpu/kernels/platform.h"

enum {
    ALIGNMENT = 64,
    LEAST_MAPPED_BYTES = 1 << 20,
};

bool block_allocate(memory_block *block, size_t bytes, error_info *error) {
    bytes = round_up(bytes + 1, ALIGNMENT);
    bool is_mapped = bytes >= LEAST_MAPPED_BYTES;
    void *base = is_mapped
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
                     : aligned_alloc(ALIGNMENT, bytes);
    if (!base || base == MAP_FAILED)
        return FAIL(error, CODE_NO_MEMORY, "no memory for the program's %zu bytes", bytes);
    if (is_mapped)
        platform_prefer_large_pages(base, bytes);
    else
        memset(base, 0, bytes);
    *block = (memory_block){base, bytes, is_mapped};
    return true;
}

void block_free(memory_block *block) {
    if (block->is_mapped)
        munmap(block->base, block->bytes);
    else
        free(block->base);
}

bool workspaces_create(workspace_pool *pool, size_t bytes, error_info *error) {
    return block_allocate(&pool->usual, bytes, error);
}

void workspaces_free(workspace_pool *pool) {
    block_free(&pool->usual);
}

bool workspace_take(workspace_pool *pool, memory_block *out, error_info *error) {
    if (atomic_exchange(&pool->is_taken, true))
        return block_allocate(out, pool->usual.bytes, error);
    *out = pool->usual;
    return true;
}

void workspace_return(workspace_pool *pool, memory_block *workspace) {
    if (workspace->base == pool->usual.base)
        atomic_store_explicit(&pool->is_taken, false, memory_order_release);
    else
        block_free(workspace);
    *workspace = (memory_block){0};
}
