#include "daemon/mil/text/parser.h"

#include <stdio.h>

enum {
    LONGEST_QUOTED_TOKEN = 40
};

void parser_report_unexpected(mil_parser *parser, const char *wanted) {
    const mil_token *token = &parser->lexer.token;
    char found[LONGEST_QUOTED_TOKEN + 32];
    int length = token->length < LONGEST_QUOTED_TOKEN ? (int)token->length : LONGEST_QUOTED_TOKEN;
    unsigned char first = token->length ? (unsigned char)*token->text : 0;
    if (token->kind == TOKEN_END)
        snprintf(found, sizeof found, "the end of the file; is it cut off?");
    else if (token->kind == TOKEN_OPEN_STRING)
        snprintf(found, sizeof found, "a string without its closing quote");
    else if (token->kind == TOKEN_STRING)
        snprintf(found, sizeof found, "a string");
    else if (first < ' ' || first > '~')
        snprintf(found, sizeof found, "the byte 0x%02x; outside strings, MIL is plain ASCII",
                 first);
    else
        snprintf(found, sizeof found, "'%.*s'", length, token->text);
    mil_error(parser->error, CODE_INVALID_MODEL, parser->builder.program, token->position,
              "expected %s, found %s", wanted, found);
}

bool parser_accept(mil_parser *parser, char mark) {
    if (!token_is_mark(&parser->lexer.token, mark))
        return false;
    lexer_take(&parser->lexer);
    return true;
}

bool parser_expect(mil_parser *parser, char mark) {
    const char wanted[] = {'\'', mark, '\'', '\0'};
    return parser_accept(parser, mark) || UNEXPECTED(parser, wanted);
}

bool parser_expect_word(mil_parser *parser, const char *word) {
    if (token_is_word(&parser->lexer.token, word)) {
        lexer_take(&parser->lexer);
        return true;
    }
    return UNEXPECTED(parser, arena_format(parser->arena, "'%s'", word));
}

bool parse_list(mil_parser *parser, const char brackets[2], item_parser *item, void *context) {
    if (!parser_expect(parser, brackets[0]))
        return false;
    if (parser_accept(parser, brackets[1]))
        return true;
    do {
        if (!item(parser, context))
            return false;
    } while (parser_accept(parser, ','));
    return parser_accept(parser, brackets[1]) ||
           UNEXPECTED(parser, arena_format(parser->arena, "',' or '%c'", brackets[1]));
}
