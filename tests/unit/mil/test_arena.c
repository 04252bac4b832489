/* Arenas give memory back early without harm to what stays, and tables of names grow in them. */
#include <string.h>

#include "daemon/mil/names.h"
#include "tests/unit/unit.h"

enum {
    MANY = 20000 /* Enough to pass through several chunks, and to outgrow a shared one. */
};

static void fill_pieces(mil_arena *arena, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) {
        char *piece = arena_allocate(arena, 1, size);
        ck_assert(piece[0] == 0 && memcmp(piece, piece + 1, size - 1) == 0);
        memset(piece, 1, size);
    }
}

START_TEST(a_rewound_arena_hands_out_the_same_memory_as_zeros) {
    static const size_t rounds[][2] = {{1, 24}, {200, 1000}, {2, MANY}, {200, 1000}};
    mil_arena arena = {0};
    const char *kept = arena_format(&arena, "kept");
    mil_arena mark = arena;
    const void *first = arena_allocate(&arena, 1, 1);
    for (size_t i = 0; i < sizeof rounds / sizeof *rounds; i++) {
        fill_pieces(&arena, rounds[i][0], rounds[i][1]);
        arena_rewind(&arena, mark);
        ck_assert_ptr_eq(arena_allocate(&arena, 1, 1), first);
    }
    ck_assert_str_eq(kept, "kept");
    arena_free(&arena);
}
END_TEST

START_TEST(arrays_and_tables_keep_their_contents_as_they_grow_side_by_side) {
    mil_arena arena = {0};
    name_table table = {.arena = &arena};
    char **names = NULL;
    for (size_t count = 0; count < MANY;) {
        char *name = arena_format(&arena, "v%zu", count);
        ARENA_APPEND(&arena, names, count, name);
        *names_slot(&table, name) = name;
    }
    size_t found = 0;
    for (size_t i = 0; i < MANY; i++) {
        const char *name = arena_format(&arena, "v%zu", i);
        found += names_find(&table, name, strlen(name)) == names[i];
    }
    ck_assert_uint_eq(found, MANY);
    ck_assert_ptr_null(names_find(&table, "v1", 1));
    arena_free(&arena);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_rewound_arena_hands_out_the_same_memory_as_zeros);
    tcase_add_test(tests, arrays_and_tables_keep_their_contents_as_they_grow_side_by_side);
}
