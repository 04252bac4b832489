#include "daemon/import/passes/refusal.h"

#include <ctype.h>
#include <string.h>

#include "daemon/engine/cpu/check.h"
#include "daemon/mil/names.h"
#include "daemon/mil/signatures.h"

enum {
    LONGEST_OP_NAME = 48,
    SHORT_OP_NAME = 6, /* Up to this length, a slip is one edit; above it, two. */
    MOST_GUESSES = 100,
    MOST_NAMED = 8
};

static size_t least(size_t first, size_t second) {
    return first < second ? first : second;
}

/* Edits from one name to the other: insert, delete, change, or swap neighbours. Case is free. */
static size_t distance(const char *given, const char *known) {
    size_t rows = strlen(given);
    size_t columns = strlen(known);
    size_t costs[LONGEST_OP_NAME + 1][LONGEST_OP_NAME + 1];
    if (rows > LONGEST_OP_NAME || columns > LONGEST_OP_NAME)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                costs[i][j] = i + j;
                continue;
            }
            bool differs = tolower((unsigned char)given[i - 1]) != known[j - 1];
            size_t cost =
                least(least(costs[i - 1][j], costs[i][j - 1]) + 1, costs[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && given[i - 1] == known[j - 2] && given[i - 2] == known[j - 1])
                cost = least(cost, costs[i - 2][j - 2] + 1);
            costs[i][j] = cost;
        }
    }
    return costs[rows][columns];
}

/* The op of the cpu engine that an unknown name is a slip for, or NULL. */
static const char *guess_operation(const char *name) {
    if (mil_signature(name) || cpu_has_op(name))
        return NULL;
    const char *best = NULL;
    size_t too_far = strlen(name) > SHORT_OP_NAME ? 3 : 2;
    for (size_t i = 0; cpu_op_name(i); i++) {
        size_t edits = distance(name, cpu_op_name(i));
        if (edits < too_far) {
            best = cpu_op_name(i);
            too_far = edits;
        }
    }
    return best;
}

void refusal_add(const mil_operation *operation, const char *reason, void *context) {
    refusal_list *list = context;
    mil_arena *arena = &list->program->arena;
    bool may_guess = operation && list->count < MOST_GUESSES;
    const char *guess = may_guess ? guess_operation(operation->name) : NULL;
    cpu_refusal refusal = {
        operation,
        guess ? arena_format(arena, "%s; did you mean `%s`?", reason, guess)
              : arena_format(arena, "%s", reason),
        guess != NULL,
    };
    ARENA_APPEND(arena, list->refusals, list->count, refusal);
}

static const char *name_others(const refusal_list *list) {
    mil_arena *arena = &list->program->arena;
    name_table named = {.arena = arena};
    const char *text = "";
    for (size_t i = 0; i < list->count && named.count <= MOST_NAMED; i++) {
        const mil_operation *operation = list->refusals[i].operation;
        void **slot = operation ? names_slot(&named, operation->name) : NULL;
        if (!slot || *slot)
            continue;
        *slot = (void *)operation;
        if (i > 0)
            text = arena_format(arena, "%s%s`%.60s`", text, *text ? ", " : "", operation->name);
    }
    return *text ? arena_format(arena, " (it also cannot run %s)", text) : "";
}

void refusal_describe(const refusal_list *list, error_code code, error_info *error) {
    const cpu_refusal *first = &list->refusals[0];
    const char *others = name_others(list);
    if (first->operation)
        mil_operation_error(error, code, list->program, first->operation, "%s%s", first->reason,
                            others);
    else
        mil_error(error, code, list->program, (mil_position){0}, "%s%s", first->reason, others);
}
