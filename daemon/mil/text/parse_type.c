/* The grammar of types. */
#include "daemon/mil/text/parser.h"

static bool parse_nested_type(mil_parser *parser, size_t depth, type_tree *out);

/* dim = digits | "?" ; */
static bool parse_size(mil_parser *parser, int64_t *out) {
    *out = MIL_UNKNOWN;
    if (parser_accept(parser, '?'))
        return true;
    const mil_token *token = &parser->lexer.token;
    if (token->kind != TOKEN_NUMBER)
        return UNEXPECTED(parser, "a size or '?'");
    *out = 0;
    for (size_t i = 0; i < token->length; i++) {
        if (token->text[i] < '0' || token->text[i] > '9')
            return UNEXPECTED(parser, "a size or '?'");
        *out = *out * 10 + (token->text[i] - '0');
        if (*out > MIL_MAX_ELEMENTS)
            return PARSE_FAIL(parser, token->position,
                              "this size is too large: a tensor holds at most 2^40 elements");
    }
    lexer_take(&parser->lexer);
    return true;
}

static bool parse_axis(mil_parser *parser, void *context) {
    mil_type *type = context;
    if (type->rank == MIL_MAX_RANK)
        return MIL_FAIL(parser->error, CODE_LIMIT, parser->builder.program,
                        parser->lexer.token.position, "a tensor's rank may be at most %d",
                        MIL_MAX_RANK);
    return parse_size(parser, &type->shape[type->rank++]);
}

/* dims = "[" [dim {"," dim}] "]" ; */
static bool parse_shape(mil_parser *parser, mil_type *out) {
    mil_position position = parser->lexer.token.position;
    out->rank = 0;
    if (!parse_list(parser, "[]", parse_axis, out))
        return false;
    return mil_type_is_bounded(out) ||
           PARSE_FAIL(parser, position,
                      "this shape is too large: a tensor holds at most 2^40 elements");
}

static bool parse_dtype(mil_parser *parser, mil_dtype *out) {
    const mil_token *token = &parser->lexer.token;
    if (!mil_dtype_from_name(token->text, token->length, out))
        return UNEXPECTED(parser, "a type such as fp16, fp32, int32 or bool");
    lexer_take(&parser->lexer);
    return true;
}

/* dtype {"," ident "=" dims} ; */
static bool parse_buffer(mil_parser *parser, mil_type *out) {
    if (!parse_dtype(parser, &out->dtype))
        return false;
    while (parser_accept(parser, ',')) {
        if (parser->lexer.token.kind != TOKEN_WORD)
            return UNEXPECTED(parser, "shape, strides or interleave_factors");
        mil_token key = lexer_take(&parser->lexer);
        bool is_shape = token_is_word(&key, "shape");
        mil_type ignored = {0};
        if (!parser_expect(parser, '='))
            return false;
        if (is_shape ? !parse_shape(parser, out) : !parse_list(parser, "[]", parse_axis, &ignored))
            return false;
    }
    return true;
}

static bool parse_part(mil_parser *parser, size_t depth, type_tree *whole) {
    ARENA_APPEND(parser->arena, whole->parts, whole->part_count, (type_tree){0});
    return parse_nested_type(parser, depth + 1, &whole->parts[whole->part_count - 1]);
}

/* The tensor in a list or state. */
static bool parse_element(mil_parser *parser, size_t depth, type_tree *whole) {
    mil_position position = parser->lexer.token.position;
    if (!parse_part(parser, depth, whole))
        return false;
    mil_kind kind = whole->type.kind;
    whole->type = whole->parts[0].type;
    whole->type.kind = kind;
    return whole->parts[0].type.kind == MIL_TENSOR ||
           PARSE_FAIL(parser, position, "a list or state must hold tensors");
}

/* What stands between "<" and ">". */
static bool parse_parameters(mil_parser *parser, size_t depth, type_tree *out) {
    switch (out->type.kind) {
    case MIL_TENSOR:
        return parse_dtype(parser, &out->type.dtype) && parser_expect(parser, ',') &&
               parse_shape(parser, &out->type);
    case MIL_BUFFER:
        return parse_buffer(parser, &out->type);
    case MIL_STATE:
        return parse_element(parser, depth, out);
    case MIL_LIST:
        return parse_element(parser, depth, out) && parser_expect(parser, ',') &&
               parse_size(parser, &out->type.length);
    case MIL_DICT:
        return parse_part(parser, depth, out) && parser_expect(parser, ',') &&
               parse_part(parser, depth, out);
    default:
        do {
            if (!parse_part(parser, depth, out))
                return false;
        } while (parser_accept(parser, ','));
        return true;
    }
}

static bool find_kind(const mil_token *token, mil_kind *out) {
    static const char *const words[] = {
        [MIL_TENSOR] = "tensor",        [MIL_LIST] = "list",   [MIL_STATE] = "state",
        [MIL_BUFFER] = "tensor_buffer", [MIL_TUPLE] = "tuple", [MIL_DICT] = "dict",
    };
    for (mil_kind kind = 0; kind < sizeof words / sizeof *words; kind++) {
        if (token_is_word(token, words[kind])) {
            *out = kind;
            return true;
        }
    }
    return false;
}

/* type = dtype | "tensor" "<" dtype "," dims ">" | "state" "<" type ">"
 *      | "list" "<" type "," dim ">" | "dict" "<" type "," type ">"
 *      | "tuple" "<" type {"," type} ">" | "tensor_buffer" "<" dtype {"," ident "=" dims} ">" ; */
static bool parse_nested_type(mil_parser *parser, size_t depth, type_tree *out) {
    *out = (type_tree){0};
    if (depth > MIL_MAX_NESTING)
        return TOO_DEEP(parser);
    if (!find_kind(&parser->lexer.token, &out->type.kind))
        return parse_dtype(parser, &out->type.dtype);
    lexer_take(&parser->lexer);
    return parser_expect(parser, '<') && parse_parameters(parser, depth, out) &&
           parser_expect(parser, '>');
}

bool parse_type(mil_parser *parser, type_tree *out) {
    return parse_nested_type(parser, 0, out);
}

/* A word before another word can only be meant as a type, even if it is misspelt. */
bool parser_at_type(const mil_parser *parser) {
    mil_kind kind;
    mil_token next = lexer_peek(&parser->lexer);
    return next.kind == TOKEN_WORD ||
           (token_is_mark(&next, '<') && find_kind(&parser->lexer.token, &kind));
}
