/* Memory that is handed out in pieces and given back all at once. */
#pragma once

#include <stddef.h>

#include "proto/base/error.h"

/* All zero is an empty arena. */
typedef struct {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
} mil_arena;

/* Zero-filled and aligned to 8 bytes. Never NULL: when memory runs out, the process says so and
 * exits. So the size must be bounded by that of a file that has been read. */
__attribute__((returns_nonnull)) void *arena_allocate(mil_arena *arena, size_t count, size_t size);

__attribute__((returns_nonnull)) char *arena_string(mil_arena *arena, const char *text,
                                                    size_t length);
__attribute__((returns_nonnull)) char *arena_format(mil_arena *arena, const char *format, ...)
    PRINTF_LIKE(2);

/* Returns `array`, which may have moved, with room for an element after its `count`. The array must
 * be NULL or have grown only by this call, in this arena. */
__attribute__((returns_nonnull)) void *arena_grow(mil_arena *arena, void *array, size_t count,
                                                  size_t size);

#define ARENA_APPEND(arena, array, count, element)                                                 \
    ((array) = arena_grow(arena, array, count, sizeof *(array)), (array)[(count)++] = (element))

/* Ends the use of a piece of at least that size. Only a large one is given back at once. */
void arena_release(mil_arena *arena, void *piece, size_t bytes);

/* Gives back all that came after `mark`, an earlier copy of the arena. No piece from before the
 * mark may have been released or grown since. */
void arena_rewind(mil_arena *arena, mil_arena mark);

void arena_free(mil_arena *arena);

/* Replaces the message that is written before the exit. The handler may end the process itself. */
void arena_on_exhaustion(void (*handler)(void));
