/* What the parts of the text parser share. Each rule of the grammar stands above its function. */
#pragma once

#include "daemon/mil/build.h"
#include "daemon/mil/scope.h"
#include "daemon/mil/text/lexer.h"

typedef struct {
    mil_lexer lexer;
    mil_builder builder;
    mil_arena *arena;
    mil_scope scope;
    name_table words; /* So that each op and argument name is stored once. */
    size_t max_operations;
    error_info *error;
} mil_parser;

/* A type with the types in it, which drive the reading of a literal. */
typedef struct type_tree {
    mil_type type;
    size_t part_count;
    struct type_tree *parts;
} type_tree;

#define PARSE_FAIL(parser, position, ...)                                                          \
    MIL_FAIL((parser)->error, CODE_INVALID_MODEL, (parser)->builder.program, position, __VA_ARGS__)

/* These blame the current token. */
void parser_report_unexpected(mil_parser *parser, const char *wanted);
#define UNEXPECTED(parser, wanted) (parser_report_unexpected(parser, wanted), false)
#define TOO_DEEP(parser)                                                                           \
    MIL_FAIL((parser)->error, CODE_LIMIT, (parser)->builder.program,                               \
             (parser)->lexer.token.position, "nesting deeper than %d levels is not supported",     \
             MIL_MAX_NESTING)

/* Take the current token if it is the one given. The `expect` forms fail if it is not. */
bool parser_accept(mil_parser *parser, char mark);
bool parser_expect(mil_parser *parser, char mark);
bool parser_expect_word(mil_parser *parser, const char *word);

/* list = open [item {"," item}] close ; with the two marks in `brackets`. */
typedef bool item_parser(mil_parser *parser, void *context);
bool parse_list(mil_parser *parser, const char brackets[2], item_parser *item, void *context);

bool parser_at_type(const mil_parser *parser);
bool parse_type(mil_parser *parser, type_tree *out);
bool parse_tensor(mil_parser *parser, const mil_type *type, mil_value **out);
bool parse_value(mil_parser *parser, mil_value **out);

/* Passes over an attribute's value, checking only that its brackets pair up. */
bool skip_value(mil_parser *parser);

/* Sets the current function's flexibility from its FlexibleShapeInformation. */
bool read_flexibility(mil_parser *parser, const mil_value *information);
