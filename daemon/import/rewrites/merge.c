/* Every layer of a model rewrites its mask or its cache's position in the same way. Made once, each
 * is one tensor between parts, where a request can carry only so many. */
#include <stdio.h>
#include <string.h>

#include "daemon/import/passes/cost.h"
#include "daemon/import/passes/rewrite.h"
#include "daemon/import/rewrites/rewrites.h"

enum {
    KEY_SIZE = 1024,
    MOST_COMPARED_ELEMENTS = 16
};

typedef struct {
    char text[KEY_SIZE];
    size_t length; /* Past KEY_SIZE if it did not fit. */
} operation_key;

#define KEY_ADD(key, ...)                                                                          \
    ((key)->length +=                                                                              \
     (key)->length < KEY_SIZE                                                                      \
         ? (size_t)snprintf((key)->text + (key)->length, KEY_SIZE - (key)->length, __VA_ARGS__)    \
         : 0)

static void add_operand(operation_key *key, const mil_variable *variable) {
    const mil_value *value = variable->value;
    size_t count = mil_type_count(&variable->type);
    if (mil_value_string(value)) {
        KEY_ADD(key, " %zu\"%s", strlen(mil_value_string(value)), mil_value_string(value));
    } else if (!value || !value->data || value->type.dtype == MIL_STRING || value->type.rank > 1 ||
               count > MOST_COMPARED_ELEMENTS) {
        KEY_ADD(key, " #%u", (unsigned)variable->index);
    } else {
        KEY_ADD(key, " %d/%zu", (int)value->type.dtype, value->type.rank);
        for (size_t i = 0; i < count; i++)
            KEY_ADD(key, ",%a", mil_value_number(value, i));
    }
}

static bool merge(rewriter *pass, mil_operation *operation, void *context) {
    name_table *made = context;
    if (!operation->origin || operation->output_count != 1 || cost_flops(operation) > 0)
        return rewrite_keep(pass, operation);
    operation_key key = {.length = 0};
    KEY_ADD(&key, "%s", operation->name);
    for (size_t i = 0; i < operation->argument_count; i++) {
        KEY_ADD(&key, ";%s", operation->arguments[i].name);
        for (size_t j = 0; j < operation->arguments[i].count; j++)
            add_operand(&key, operation->arguments[i].variables[j]);
    }
    if (key.length >= KEY_SIZE)
        return rewrite_keep(pass, operation);
    mil_variable *first = names_find(made, key.text, key.length);
    if (first) {
        rewrite_replace(pass, operation->outputs[0], first);
        return true;
    }
    *names_slot(made, arena_string(made->arena, key.text, key.length)) = operation->outputs[0];
    return rewrite_keep(pass, operation);
}

void merge_repeats(mil_program *program, mil_function *function) {
    mil_arena scratch = {0};
    rewrite_function(program, function, merge, &(name_table){.arena = &scratch}, NULL);
    arena_free(&scratch);
}
