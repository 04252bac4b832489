/* Memory that is handed out in pieces and given back all at once. */
#pragma once

#include <stddef.h>

#include "proto/error.h"

/* All zero is an empty arena. */
typedef struct {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
} mil_arena;

/* Zero-filled and aligned for any type. Never NULL: when memory runs out, the process says so and
 * exits. So the size must be bounded by that of a file that has been read. */
__attribute__((returns_nonnull)) void *arena_allocate(mil_arena *arena, size_t count, size_t size);

__attribute__((returns_nonnull)) char *arena_string(mil_arena *arena, const char *text,
                                                    size_t length);
__attribute__((returns_nonnull)) char *arena_format(mil_arena *arena, const char *format, ...)
    PRINTF_LIKE(2);

/* Returns `array`, or a copy of it, with room for an element after its `count`. The array must be
 * NULL or have grown only by this call. */
__attribute__((returns_nonnull)) void *arena_grow(mil_arena *arena, void *array, size_t count,
                                                  size_t size);

#define ARENA_APPEND(arena, array, count, element)                                                 \
    ((array) = arena_grow(arena, array, count, sizeof *(array)), (array)[(count)++] = (element))

void arena_free(mil_arena *arena);

/* Replaces the message that is written before the exit. The handler may end the process itself. */
void arena_on_exhaustion(void (*handler)(void));
