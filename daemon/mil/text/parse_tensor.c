/* Tensor literals. Each is read twice: first for its shape, so that memory is taken only for
 * elements that are really there, then for the elements. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/text/parser.h"

enum {
    NUMBER_SIZE = 400 /* "%f" writes the largest double in 316 characters. */
};

typedef struct {
    mil_type found; /* Its rank is known once there is an element. */
    size_t depth;
    size_t element_count;
    int64_t item_counts[MIL_MAX_RANK]; /* Of the lists that are open. */
} measure;

static bool measure_literal(mil_parser *parser, measure *state);

static bool measure_item(mil_parser *parser, void *context) {
    measure *state = context;
    state->item_counts[state->depth - 1]++;
    return measure_literal(parser, state);
}

static bool measure_element(mil_parser *parser, measure *state) {
    const mil_token *token = &parser->lexer.token;
    if (token->kind != TOKEN_NUMBER && token->kind != TOKEN_WORD && token->kind != TOKEN_STRING)
        return UNEXPECTED(parser, "a value");
    if (state->element_count++ == 0)
        state->found.rank = state->depth;
    if (state->found.rank != state->depth)
        return PARSE_FAIL(parser, token->position,
                          "this element is nested differently from those before it");
    lexer_take(&parser->lexer);
    return true;
}

/* literal = number | string | "true" | "false" | "[" [literal {"," literal}] "]" ; */
static bool measure_literal(mil_parser *parser, measure *state) {
    mil_position position = parser->lexer.token.position;
    if (!token_is_mark(&parser->lexer.token, '['))
        return measure_element(parser, state);
    if (state->depth == MIL_MAX_RANK)
        return MIL_FAIL(parser->error, CODE_LIMIT, parser->builder.program, position,
                        "brackets are nested too deeply: a tensor's rank may be at most %d",
                        MIL_MAX_RANK);
    size_t axis = state->depth++;
    state->item_counts[axis] = 0;
    if (!parse_list(parser, "[]", measure_item, state))
        return false;
    state->depth--;
    int64_t *size = &state->found.shape[axis];
    if (*size != MIL_UNKNOWN && *size != state->item_counts[axis])
        return PARSE_FAIL(parser, position, "this row has %lld items, but the one before has %lld",
                          (long long)state->item_counts[axis], (long long)*size);
    *size = state->item_counts[axis];
    return true;
}

static bool measure_tensor(mil_parser *parser, const mil_type *declared, mil_type *out) {
    mil_position position = parser->lexer.token.position;
    measure state = {.found = *declared};
    for (size_t axis = 0; axis < MIL_MAX_RANK; axis++)
        state.found.shape[axis] = MIL_UNKNOWN;
    if (!measure_literal(parser, &state))
        return false;
    if (state.element_count == 0)
        state.found = (mil_type){.dtype = declared->dtype, .rank = 1};
    bool is_flat = state.found.rank <= 1 && mil_type_is_fixed(declared) &&
                   mil_type_count(declared) == state.element_count;
    *out = is_flat ? *declared : state.found;
    char declared_text[MIL_TYPE_TEXT_SIZE];
    char found_text[MIL_TYPE_TEXT_SIZE];
    return mil_type_compatible(declared, out) ||
           PARSE_FAIL(parser, position, "the type is %s, but the values have the shape %s",
                      mil_type_text(declared, declared_text),
                      mil_shape_text(out->shape, out->rank, found_text));
}

static bool read_string(mil_parser *parser, const char **out) {
    const mil_token *token = &parser->lexer.token;
    if (token->kind != TOKEN_STRING)
        return UNEXPECTED(parser, "a string in double quotes");
    char *text = arena_allocate(parser->arena, token->length, 1);
    *out = text;
    for (const char *at = token->text + 1; at < token->text + token->length - 1; at++) {
        bool is_escape = *at == '\\';
        at += is_escape;
        if (is_escape && !strchr("\"\\nt", *at))
            return PARSE_FAIL(parser, token->position,
                              "this string has an escape other than \\\", \\\\, \\n and \\t; "
                              "paths use '/'");
        *text++ = (char)(is_escape && *at == 'n' ? '\n' : is_escape && *at == 't' ? '\t' : *at);
    }
    return true;
}

/* Copies the token so that it ends in a NUL; one that is too long becomes no number at all. */
static const char *number_text(const mil_token *token, char out[NUMBER_SIZE]) {
    if (token->length >= NUMBER_SIZE)
        return "?";
    memcpy(out, token->text, token->length);
    out[token->length] = '\0';
    return out;
}

/* No daemon process sets a locale, so the decimal mark is always a point. */
static bool read_float(mil_parser *parser, mil_dtype dtype, void *data, size_t index) {
    char text[NUMBER_SIZE];
    const char *start = number_text(&parser->lexer.token, text);
    char *end;
    double number = dtype == MIL_FP32 ? strtof(start, &end) : strtod(start, &end);
    if (*end)
        return UNEXPECTED(parser, "a number");
    mil_element_set_number(dtype, data, index, number);
    return true;
}

static bool read_integer(mil_parser *parser, mil_dtype dtype, void *data, size_t index) {
    char text[NUMBER_SIZE];
    const char *start = number_text(&parser->lexer.token, text);
    bool is_negative = *start == '-';
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(start + is_negative, &end, 10);
    if (*end || end == start + is_negative)
        return UNEXPECTED(parser, "a whole number");
    bool is_signed = mil_dtype_is_signed(dtype);
    uint64_t largest = UINT64_MAX >> (64 - mil_dtype_bits(dtype) + is_signed);
    if (is_negative)
        largest = is_signed ? largest + 1 : 0;
    if (errno == ERANGE || magnitude > largest)
        return PARSE_FAIL(parser, parser->lexer.token.position, "%s does not fit in %s", start,
                          mil_dtype_name(dtype));
    mil_element_set_integer(dtype, data, index, is_negative ? 0 - magnitude : magnitude);
    return true;
}

static bool read_element(mil_parser *parser, mil_dtype dtype, void *data, size_t index) {
    if (dtype == MIL_STRING)
        return read_string(parser, (const char **)data + index);
    if (mil_dtype_is_float(dtype))
        return read_float(parser, dtype, data, index);
    if (dtype != MIL_BOOL)
        return read_integer(parser, dtype, data, index);
    bool is_true = token_is_word(&parser->lexer.token, "true");
    mil_element_set_integer(dtype, data, index, is_true);
    return is_true || token_is_word(&parser->lexer.token, "false") ||
           UNEXPECTED(parser, "true or false");
}

bool parse_tensor(mil_parser *parser, const mil_type *type, mil_value **out) {
    mil_lexer start = parser->lexer;
    mil_type fixed;
    if (!measure_tensor(parser, type, &fixed))
        return false;
    const char *end = parser->lexer.token.text;
    parser->lexer = start;
    void *data;
    *out = mil_tensor_new(parser->builder.program, &fixed, &data);
    (*out)->position = start.token.position;
    for (size_t index = 0; parser->lexer.token.text < end; lexer_take(&parser->lexer)) {
        bool is_element = parser->lexer.token.kind != TOKEN_MARK;
        if (is_element && !read_element(parser, type->dtype, data, index++))
            return false;
    }
    return true;
}
