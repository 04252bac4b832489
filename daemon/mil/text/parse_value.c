/* The grammar of values. A literal's type drives its reading, which also bounds its nesting. */
#include <string.h>

#include "daemon/mil/text/parser.h"

typedef struct {
    const type_tree *tree;
    mil_value *value;
} collection;

static bool parse_literal(mil_parser *parser, const type_tree *tree, mil_value **out);

static bool parse_item(mil_parser *parser, const type_tree *tree, mil_value *whole) {
    mil_value *item;
    if (!parse_literal(parser, tree, &item))
        return false;
    ARENA_APPEND(parser->arena, whole->items, whole->item_count, item);
    return true;
}

static bool parse_list_item(mil_parser *parser, void *context) {
    collection *list = context;
    return parse_item(parser, &list->tree->parts[0], list->value);
}

static bool parse_tuple_item(mil_parser *parser, void *context) {
    collection *tuple = context;
    if (tuple->value->item_count == tuple->tree->part_count)
        return UNEXPECTED(parser, "the end of the tuple");
    return parse_item(parser, &tuple->tree->parts[tuple->value->item_count], tuple->value);
}

/* pair = "{" literal "," literal "}" ; */
static bool parse_pair(mil_parser *parser, void *context) {
    collection *dict = context;
    return parser_expect(parser, '{') && parse_item(parser, &dict->tree->parts[0], dict->value) &&
           parser_expect(parser, ',') && parse_item(parser, &dict->tree->parts[1], dict->value) &&
           parser_expect(parser, '}');
}

static mil_value *empty_value(mil_parser *parser, const mil_type *type) {
    mil_value *value = arena_allocate(parser->arena, 1, sizeof *value);
    value->type = *type;
    value->position = parser->lexer.token.position;
    return value;
}

/* literal = tensor | "[" [literal {"," literal}] "]" | "(" [literal {"," literal}] ")"
 *         | "{" [pair {"," pair}] "}" ; */
static bool parse_literal(mil_parser *parser, const type_tree *tree, mil_value **out) {
    if (tree->type.kind == MIL_TENSOR)
        return parse_tensor(parser, &tree->type, out);
    *out = empty_value(parser, &tree->type);
    collection whole = {tree, *out};
    switch (tree->type.kind) {
    case MIL_LIST:
        return parse_list(parser, "[]", parse_list_item, &whole);
    case MIL_TUPLE:
        return parse_list(parser, "()", parse_tuple_item, &whole);
    case MIL_DICT:
        return parse_list(parser, "{}", parse_pair, &whole);
    default:
        return PARSE_FAIL(parser, (*out)->position,
                          "a state or tensor_buffer cannot be a constant");
    }
}

/* key "=" type "(" literal ")", of one element. */
static bool parse_blob_field(mil_parser *parser, const char *key, mil_dtype dtype,
                             mil_value **out) {
    type_tree tree;
    if (!parser_expect_word(parser, key) || !parser_expect(parser, '='))
        return false;
    mil_position position = parser->lexer.token.position;
    if (!parse_type(parser, &tree))
        return false;
    if (!mil_type_equal(&tree.type, &(mil_type){.dtype = dtype}))
        return PARSE_FAIL(parser, position, "write the %s as %s(...)", key, mil_dtype_name(dtype));
    return parser_expect(parser, '(') && parse_tensor(parser, &tree.type, out) &&
           parser_expect(parser, ')');
}

/* blob = "BLOBFILE" "(" "path" "=" value "," "offset" "=" value ")" ; */
static bool parse_blob(mil_parser *parser, const mil_type *type, mil_value **out) {
    *out = empty_value(parser, type);
    lexer_take(&parser->lexer);
    mil_value *path;
    mil_value *offset;
    return parser_expect(parser, '(') && parse_blob_field(parser, "path", MIL_STRING, &path) &&
           parser_expect(parser, ',') && parse_blob_field(parser, "offset", MIL_UINT64, &offset) &&
           parser_expect(parser, ')') &&
           mil_value_set_blob(parser->builder.program, *out, mil_value_string(path),
                              *(const uint64_t *)offset->data, parser->error);
}

/* value = type "(" (blob | literal) ")" ; */
bool parse_value(mil_parser *parser, mil_value **out) {
    type_tree tree;
    if (!parse_type(parser, &tree) || !parser_expect(parser, '('))
        return false;
    bool is_blob = token_is_word(&parser->lexer.token, "BLOBFILE");
    return (is_blob ? parse_blob(parser, &tree.type, out) : parse_literal(parser, &tree, out)) &&
           parser_expect(parser, ')');
}

static const char *find_mark(const char *marks, const mil_token *token) {
    return token->kind == TOKEN_MARK && *token->text ? strchr(marks, *token->text) : NULL;
}

static bool skip_until(mil_parser *parser, const char *stops, size_t depth) {
    static const char openers[] = "([{<";
    static const char *const closers[] = {")", "]", "}", ">"};
    const mil_token *token = &parser->lexer.token;
    if (depth > MIL_MAX_NESTING)
        return TOO_DEEP(parser);
    while (!find_mark(stops, token)) {
        if (token->kind == TOKEN_END || token->kind == TOKEN_OPEN_STRING ||
            find_mark(")]}>;", token))
            return parser_expect(parser, *stops);
        const char *opener = find_mark(openers, token);
        lexer_take(&parser->lexer);
        if (opener && !skip_until(parser, closers[opener - openers], depth + 1))
            return false;
        if (opener)
            lexer_take(&parser->lexer);
    }
    return true;
}

bool skip_value(mil_parser *parser) {
    return skip_until(parser, "],", 0);
}
