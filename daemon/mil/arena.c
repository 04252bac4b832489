#include "daemon/mil/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    LARGEST_SHARED_PIECE = CHUNK_BYTES / 8,
    ALIGNMENT = alignof(double)
};

struct arena_chunk {
    struct arena_chunk *previous;
    alignas(ALIGNMENT) char bytes[];
};

static void (*exhaustion_handler)(void);

void arena_on_exhaustion(void (*handler)(void)) {
    exhaustion_handler = handler;
}

static _Noreturn void exhausted(void) {
    if (exhaustion_handler)
        exhaustion_handler();
    else
        fputs("out of memory for a MIL program\n", stderr);
    _Exit(EXIT_FAILURE);
}

static char *add_chunk(mil_arena *arena, size_t bytes) {
    struct arena_chunk *chunk = calloc(1, sizeof *chunk + bytes);
    if (!chunk)
        exhausted();
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *arena_allocate(mil_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        exhausted();
    if (bytes > LARGEST_SHARED_PIECE)
        return add_chunk(arena, bytes);
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->next || bytes > arena->room) {
        arena->next = add_chunk(arena, CHUNK_BYTES);
        arena->room = CHUNK_BYTES;
    }
    char *piece = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return piece;
}

char *arena_string(mil_arena *arena, const char *text, size_t length) {
    return memcpy(arena_allocate(arena, length + 1, 1), text, length);
}

char *arena_format(mil_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_allocate(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

/* An array's capacity is the power of two at or above its count, so it need not be stored. */
void *arena_grow(mil_arena *arena, void *array, size_t count, size_t size) {
    if (count == 0)
        return arena_allocate(arena, 1, size);
    if (count & (count - 1))
        return array;
    void *grown = memcpy(arena_allocate(arena, 2 * count, size), array, count * size);
    arena_release(arena, array, count * size);
    return grown;
}

void arena_release(mil_arena *arena, void *piece, size_t bytes) {
    if (bytes <= LARGEST_SHARED_PIECE)
        return;
    struct arena_chunk **link = &arena->chunks;
    while ((*link)->bytes != piece)
        link = &(*link)->previous;
    struct arena_chunk *chunk = *link;
    *link = chunk->previous;
    free(chunk);
}

void arena_rewind(mil_arena *arena, mil_arena mark) {
    if (mark.next) {
        bool is_same_chunk = arena->next + arena->room == mark.next + mark.room;
        memset(mark.next, 0, is_same_chunk ? mark.room - arena->room : mark.room);
    }
    struct arena_chunk *chunk = arena->chunks;
    *arena = mark;
    while (chunk != mark.chunks) {
        struct arena_chunk *previous = chunk->previous;
        free(chunk);
        chunk = previous;
    }
}

void arena_free(mil_arena *arena) {
    arena_rewind(arena, (mil_arena){0});
}
