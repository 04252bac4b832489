/* Reads a function's FlexibleShapeInformation: a tuple of (tag, dict) tuples. */
#include <string.h>

#include "daemon/mil/text/parser.h"

/* Takes one entry of a dict that goes by input name. */
typedef bool entry_reader(mil_parser *parser, const mil_value *entry, size_t rank,
                          mil_flexibility *out);

static bool read_integers(const mil_value *value, size_t count, int64_t *out) {
    const mil_type *type = &value->type;
    if (type->kind != MIL_TENSOR || !mil_dtype_is_integer(type->dtype) ||
        mil_type_count(type) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = mil_value_integer(value, i);
    return true;
}

static bool read_default(mil_parser *parser, const mil_value *entry, size_t rank,
                         mil_flexibility *out) {
    (void)parser;
    out->has_default = true;
    return read_integers(entry, rank, out->default_shape);
}

static bool read_range(mil_parser *parser, const mil_value *entry, size_t rank,
                       mil_flexibility *out) {
    (void)parser;
    if (entry->item_count != rank)
        return false;
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t bounds[2];
        if (!read_integers(entry->items[axis], 2, bounds))
            return false;
        out->low[axis] = bounds[0];
        out->high[axis] = bounds[1];
    }
    out->has_range = true;
    return true;
}

static bool read_listed(mil_parser *parser, const mil_value *entry, size_t rank,
                        mil_flexibility *out) {
    int64_t *shape = arena_allocate(parser->arena, rank, sizeof *shape);
    ARENA_APPEND(parser->arena, out->listed, out->listed_count, shape);
    return read_integers(entry, rank, shape);
}

static bool read_by_input(mil_parser *parser, const mil_value *dict, entry_reader *read) {
    if (dict->type.kind != MIL_DICT)
        return false;
    for (size_t i = 0; i < dict->item_count; i += 2) {
        const char *name = mil_value_string(dict->items[i]);
        const mil_variable *input = name ? scope_find(&parser->scope, name, strlen(name)) : NULL;
        if (!input)
            return false;
        /* A function's inputs are its first variables, so the index is the input's place. */
        mil_flexibility *flexibility = mil_flexibility_of(&parser->builder, input->index);
        if (!read(parser, dict->items[i + 1], input->type.rank, flexibility))
            return false;
    }
    return true;
}

static bool read_section(mil_parser *parser, const mil_value *section) {
    const char *tag = section->item_count == 2 ? mil_value_string(section->items[0]) : NULL;
    if (!tag)
        return false;
    const mil_value *dict = section->items[1];
    if (strcmp(tag, "DefaultShapes") == 0)
        return read_by_input(parser, dict, read_default);
    if (strcmp(tag, "RangeDims") == 0)
        return read_by_input(parser, dict, read_range);
    if (strcmp(tag, "EnumeratedShapes") != 0)
        return true;
    for (size_t i = 1; i < dict->item_count; i += 2) {
        if (!read_by_input(parser, dict->items[i], read_listed))
            return false;
    }
    return true;
}

bool read_flexibility(mil_parser *parser, const mil_value *information) {
    for (size_t i = 0; i < information->item_count; i++) {
        if (!read_section(parser, information->items[i]))
            return PARSE_FAIL(parser, information->items[i]->position,
                              "FlexibleShapeInformation must name the function's inputs, and give "
                              "each a size or a [low, high] pair for every axis");
    }
    return true;
}
