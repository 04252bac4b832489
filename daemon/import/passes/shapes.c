#include "daemon/import/passes/shapes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/names.h"

enum {
    MOST_LISTED = 12 /* Shapes or names in one message. */
};

bool shape_parse(char *text, input_shape *out, error_info *error) {
    char *equals = strrchr(text, '=');
    *out = (input_shape){.input = text};
    for (char *at = equals; at && (at == equals ? at[1] : *at);) {
        bool is_size = (at == equals || *at == 'x') && isdigit((unsigned char)at[1]);
        if (!is_size || out->rank == MIL_MAX_RANK)
            equals = at = NULL;
        else
            out->shape[out->rank++] = strtoll(at + 1, &at, 10);
    }
    if (!equals)
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "\"%s\" is not a shape: write NAME=1x3x8, with at most %d sizes", text,
                    MIL_MAX_RANK);
    *equals = '\0';
    return true;
}

static const mil_flexibility *flexibility_of(const mil_function *function, size_t input) {
    static const mil_flexibility none;
    bool has_any = function->flexibility && function->flexibility[input];
    return has_any ? function->flexibility[input] : &none;
}

static int64_t default_size(const mil_flexibility *flexibility, size_t axis) {
    if (flexibility->has_default)
        return flexibility->default_shape[axis];
    if (flexibility->listed_count > 0)
        return flexibility->listed[0][axis];
    if (!flexibility->has_range)
        return MIL_UNKNOWN;
    return flexibility->low[axis] > 0 ? flexibility->low[axis] : 1;
}

mil_type shape_default(const mil_function *function, size_t input) {
    const mil_type *declared = &function->body.inputs[input]->type;
    mil_type type = *declared;
    for (size_t axis = 0; axis < type.rank; axis++) {
        if (type.shape[axis] == MIL_UNKNOWN)
            type.shape[axis] = default_size(flexibility_of(function, input), axis);
    }
    return mil_type_is_bounded(&type) ? type : *declared;
}

static const char *describe_axis(mil_arena *arena, const mil_flexibility *flexibility,
                                 const mil_type *type, size_t axis) {
    long long low = flexibility->low[axis];
    long long high = flexibility->high[axis];
    if (type->shape[axis] != MIL_UNKNOWN)
        return arena_format(arena, "%lld", (long long)type->shape[axis]);
    if (!flexibility->has_range)
        return "?";
    if (high < 0)
        return arena_format(arena, "%lld..", low);
    return low == high ? arena_format(arena, "%lld", low)
                       : arena_format(arena, "%lld..%lld", low, high);
}

static const char *describe_listed(mil_arena *arena, const mil_flexibility *flexibility,
                                   size_t rank) {
    const char *text = "";
    for (size_t i = 0; i < flexibility->listed_count && i < MOST_LISTED; i++) {
        char shape[MIL_TYPE_TEXT_SIZE];
        text = arena_format(arena, "%s%s%s", text, i ? " or " : "",
                            mil_shape_text(flexibility->listed[i], rank, shape));
    }
    if (flexibility->listed_count <= MOST_LISTED)
        return text;
    return arena_format(arena, "%s or %zu more", text, flexibility->listed_count - MOST_LISTED);
}

const char *shape_describe(mil_program *program, const mil_function *function, size_t input) {
    const mil_flexibility *flexibility = flexibility_of(function, input);
    const mil_type *type = &function->body.inputs[input]->type;
    if (flexibility->listed_count > 0 && !mil_type_is_fixed(type))
        return describe_listed(&program->arena, flexibility, type->rank);
    const char *text = "";
    for (size_t axis = 0; axis < type->rank; axis++)
        text = arena_format(&program->arena, "%s%s%s", text, axis ? ", " : "",
                            describe_axis(&program->arena, flexibility, type, axis));
    return arena_format(&program->arena, "[%s]", text);
}

static Aneb__Shape *shape_message(mil_arena *arena, const int64_t *sizes, size_t rank) {
    Aneb__Shape *shape = arena_allocate(arena, 1, sizeof *shape);
    aneb__shape__init(shape);
    for (size_t axis = 0; axis < rank; axis++)
        ARENA_APPEND(arena, shape->shape, shape->n_shape, (uint64_t)sizes[axis]);
    return shape;
}

Aneb__ShapeRange *shape_range(mil_program *program, const mil_function *function, size_t input) {
    mil_arena *arena = &program->arena;
    const mil_flexibility *flexibility = flexibility_of(function, input);
    const mil_type *type = &function->body.inputs[input]->type;
    Aneb__ShapeRange *range = arena_allocate(arena, 1, sizeof *range);
    aneb__shape_range__init(range);
    bool has_range = flexibility->has_range && flexibility->listed_count == 0;
    for (size_t axis = 0; axis < type->rank; axis++) {
        int64_t low = type->shape[axis];
        int64_t high = type->shape[axis];
        if (type->shape[axis] == MIL_UNKNOWN) {
            low = has_range && flexibility->low[axis] > 0 ? flexibility->low[axis] : 1;
            high = has_range && flexibility->high[axis] >= 0 ? flexibility->high[axis] : INT64_MAX;
        }
        ARENA_APPEND(arena, range->low, range->n_low, (uint64_t)low);
        ARENA_APPEND(arena, range->high, range->n_high, (uint64_t)high);
    }
    for (size_t i = 0; !mil_type_is_fixed(type) && i < flexibility->listed_count; i++)
        ARENA_APPEND(arena, range->listed, range->n_listed,
                     shape_message(arena, flexibility->listed[i], type->rank));
    return range;
}

static bool is_listed(const mil_flexibility *flexibility, const mil_type *type) {
    for (size_t i = 0; i < flexibility->listed_count; i++) {
        if (memcmp(flexibility->listed[i], type->shape, type->rank * sizeof *type->shape) == 0)
            return true;
    }
    return false;
}

static bool takes(const mil_flexibility *flexibility, const mil_type *declared,
                  const mil_type *given) {
    if (!mil_type_compatible(declared, given))
        return false;
    if (flexibility->listed_count > 0 && !mil_type_is_fixed(declared))
        return is_listed(flexibility, given);
    for (size_t axis = 0; flexibility->has_range && axis < given->rank; axis++) {
        int64_t size = given->shape[axis];
        int64_t high = flexibility->high[axis];
        bool is_outside = size < flexibility->low[axis] || (high >= 0 && size > high);
        if (declared->shape[axis] == MIL_UNKNOWN && is_outside)
            return false;
    }
    return true;
}

static bool apply_shape(mil_program *program, mil_function *function, mil_variable *input,
                        const input_shape *shape, error_info *error) {
    mil_type given = input->type;
    given.rank = shape->rank;
    memcpy(given.shape, shape->shape, sizeof given.shape);
    char text[MIL_TYPE_TEXT_SIZE];
    mil_shape_text(given.shape, given.rank, text);
    if (!takes(flexibility_of(function, input->index), &input->type, &given))
        return FAIL(error, CODE_INVALID_ARGUMENT, "the input '%s' takes the shape %s, not %s",
                    input->name, shape_describe(program, function, input->index), text);
    if (!mil_type_is_bounded(&given))
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "the shape %s is too large for '%s': a tensor holds at most 2^40 elements",
                    text, input->name);
    input->type = given;
    return true;
}

static const char *list_inputs(mil_arena *arena, const mil_block *body) {
    const char *text = body->input_count ? "" : "none";
    for (size_t i = 0; i < body->input_count && i <= MOST_LISTED; i++)
        text = arena_format(arena, "%s%s%s", text, i ? ", " : "",
                            i < MOST_LISTED ? body->inputs[i]->name : "...");
    return text;
}

bool shapes_apply(mil_program *program, mil_function *function, const input_shape *shapes,
                  size_t count, error_info *error) {
    mil_block *body = &function->body;
    name_table inputs = {.arena = &program->arena};
    for (size_t i = 0; count > 0 && i < body->input_count; i++)
        *names_slot(&inputs, body->inputs[i]->name) = body->inputs[i];
    for (size_t i = 0; i < count; i++) {
        mil_variable *input = names_find(&inputs, shapes[i].input, strlen(shapes[i].input));
        if (!input)
            return FAIL(error, CODE_NOT_FOUND, "the function '%s' has no input '%s'; it has %s",
                        function->name, shapes[i].input, list_inputs(&program->arena, body));
        if (!apply_shape(program, function, input, &shapes[i], error))
            return false;
    }
    for (size_t i = 0; i < body->input_count; i++)
        body->inputs[i]->type = shape_default(function, i);
    return true;
}
