#include "daemon/mil/text/lexer.h"

#include <string.h>

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

static bool starts_with(const mil_lexer *lexer, const char *at, const char pair[2]) {
    return lexer->end - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

static const char *skip_space(mil_lexer *lexer, const char *at) {
    bool in_comment = false;
    for (; at < lexer->end; at++) {
        if (*at == '\n') {
            lexer->token.position.line++;
            lexer->line_start = at + 1;
        }
        if (*at == '\n' || *at == '\r')
            in_comment = false;
        else if (starts_with(lexer, at, "//"))
            in_comment = true;
        else if (!in_comment && *at != ' ' && *at != '\t' && *at != '\f')
            break;
    }
    return at;
}

static const char *end_of_word(const char *at, const char *end) {
    while (at < end && (is_letter(*at) || is_digit(*at)))
        at++;
    return at;
}

static const char *end_of_number(const char *at, const char *end) {
    for (at++; at < end; at++) {
        bool is_exponent_sign = (*at == '-' || *at == '+') && strchr("eEpP", at[-1]);
        if (!is_letter(*at) && !is_digit(*at) && *at != '.' && !is_exponent_sign)
            break;
    }
    return at;
}

static const char *end_of_string(const char *at, const char *end, token_kind *kind) {
    for (at++; at < end && *at != '"' && *at != '\n' && *at != '\0'; at++) {
        if (*at == '\\' && at + 1 < end && at[1] != '\n' && at[1] != '\0')
            at++;
    }
    *kind = at < end && *at == '"' ? TOKEN_STRING : TOKEN_OPEN_STRING;
    return *kind == TOKEN_STRING ? at + 1 : at;
}

static const char *end_of_token(const mil_lexer *lexer, const char *at, token_kind *kind) {
    if (at == lexer->end) {
        *kind = TOKEN_END;
        return at;
    }
    if (is_letter(*at)) {
        *kind = TOKEN_WORD;
        return end_of_word(at, lexer->end);
    }
    if (starts_with(lexer, at, "->")) {
        *kind = TOKEN_ARROW;
        return at + 2;
    }
    if (is_digit(*at) || *at == '-' || *at == '+' || *at == '.') {
        *kind = TOKEN_NUMBER;
        return end_of_number(at, lexer->end);
    }
    if (*at == '"')
        return end_of_string(at, lexer->end, kind);
    *kind = TOKEN_MARK;
    return at + 1;
}

mil_token lexer_take(mil_lexer *lexer) {
    mil_token taken = lexer->token;
    mil_token *token = &lexer->token;
    token->text = skip_space(lexer, taken.text + taken.length);
    token->position.column = (uint32_t)(token->text - lexer->line_start) + 1;
    token->length = (size_t)(end_of_token(lexer, token->text, &token->kind) - token->text);
    return taken;
}

void lexer_start(mil_lexer *lexer, const char *text, size_t size) {
    *lexer = (mil_lexer){
        .token = {.text = text, .position.line = 1},
        .end = text + size,
        .line_start = text,
    };
    lexer_take(lexer);
}

mil_token lexer_peek(const mil_lexer *lexer) {
    mil_lexer ahead = *lexer;
    lexer_take(&ahead);
    return ahead.token;
}

bool token_is_mark(const mil_token *token, char mark) {
    return token->kind == TOKEN_MARK && *token->text == mark;
}

bool token_is_word(const mil_token *token, const char *word) {
    return token->kind == TOKEN_WORD && token->length == strlen(word) &&
           memcmp(token->text, word, token->length) == 0;
}

bool mil_is_identifier(const char *text) {
    const char *end = text + strlen(text);
    return is_letter(*text) && end_of_word(text, end) == end;
}
