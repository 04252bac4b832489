/* Splits MIL text into tokens. No word is reserved. */
#pragma once

#include "daemon/mil/value.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,      /* Anything that starts like one. */
    TOKEN_STRING,      /* With its quotes and escapes. */
    TOKEN_OPEN_STRING, /* One whose line ends before its closing quote. */
    TOKEN_ARROW,
    TOKEN_MARK /* Any other single byte. */
} token_kind;

typedef struct {
    token_kind kind;
    const char *text;
    size_t length;
    mil_position position;
} mil_token;

/* A copy of a lexer is a bookmark. */
typedef struct {
    mil_token token; /* The current one. */
    const char *end;
    const char *line_start;
} mil_lexer;

/* Reads the first token. */
void lexer_start(mil_lexer *lexer, const char *text, size_t size);

/* Returns the current token and reads the next. */
mil_token lexer_take(mil_lexer *lexer);

/* The token after the current one. */
mil_token lexer_peek(const mil_lexer *lexer);

bool token_is_mark(const mil_token *token, char mark);
bool token_is_word(const mil_token *token, const char *word);

/* Whether the whole text would be read as one word. */
bool mil_is_identifier(const char *text);
