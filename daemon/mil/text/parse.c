/* The grammar of programs, functions and statements. */
#include "daemon/mil/text/parse.h"

#include <string.h>

#include "daemon/mil/mapping.h"
#include "daemon/mil/text/parser.h"
#include "proto/base/model_files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool parse_body(mil_parser *parser, mil_block *block);

static bool take_word(mil_parser *parser, const char *wanted, mil_token *out) {
    if (parser->lexer.token.kind != TOKEN_WORD)
        return UNEXPECTED(parser, wanted);
    *out = lexer_take(&parser->lexer);
    return out->length <= MIL_MAX_NAME_BYTES ||
           PARSE_FAIL(parser, out->position, "a name may have at most %d characters",
                      MIL_MAX_NAME_BYTES);
}

static const char *shared_word(mil_parser *parser, const mil_token *token) {
    char *word = names_find(&parser->words, token->text, token->length);
    if (!word) {
        word = arena_string(parser->arena, token->text, token->length);
        *names_slot(&parser->words, word) = word;
    }
    return word;
}

static bool define(mil_parser *parser, mil_variable *variable) {
    return scope_define(&parser->scope, variable) ||
           PARSE_FAIL(parser, variable->position, "'%s' is defined twice; rename one",
                      variable->name);
}

/* decl = type ident ; */
static bool parse_declaration(mil_parser *parser, mil_variable **out) {
    type_tree tree;
    mil_token name;
    if (!parse_type(parser, &tree) || !take_word(parser, "a variable's name", &name))
        return false;
    *out = mil_variable_new(&parser->builder, arena_string(parser->arena, name.text, name.length),
                            &tree.type);
    (*out)->position = name.position;
    return true;
}

static bool parse_reference(mil_parser *parser, const char *wanted, mil_variable **out) {
    mil_token name;
    if (!take_word(parser, wanted, &name))
        return false;
    *out = scope_find(&parser->scope, name.text, name.length);
    if (!*out && (token_is_word(&name, "true") || token_is_word(&name, "false")))
        return PARSE_FAIL(parser, name.position, "a value needs its type: write bool(%.*s)",
                          (int)name.length, name.text);
    return *out || PARSE_FAIL(parser, name.position, "'%.*s' is not defined before this use",
                              (int)name.length, name.text);
}

static bool parse_inline(mil_parser *parser, mil_variable **out) {
    mil_value *value;
    if (!parse_value(parser, &value))
        return false;
    *out = mil_inline_new(&parser->builder, value);
    return true;
}

/* binding = ident | value ; */
static bool parse_binding(mil_parser *parser, void *argument) {
    static const char wanted[] = "a variable, or a value with its type such as int32(1)";
    mil_token next = lexer_peek(&parser->lexer);
    bool is_value = token_is_mark(&next, '<') || token_is_mark(&next, '(');
    mil_variable *variable;
    if (is_value ? !parse_inline(parser, &variable) : !parse_reference(parser, wanted, &variable))
        return false;
    mil_bind(&parser->builder, argument, variable);
    return true;
}

/* arg = ident "=" (binding | "(" binding {"," binding} ")") ; */
static bool parse_argument(mil_parser *parser, void *operation) {
    mil_token name;
    if (!take_word(parser, "an argument's name", &name) || !parser_expect(parser, '='))
        return false;
    mil_argument *argument =
        mil_add_argument(&parser->builder, operation, shared_word(parser, &name));
    if (!token_is_mark(&parser->lexer.token, '('))
        return parse_binding(parser, argument);
    return parse_list(parser, "()", parse_binding, argument) &&
           (argument->count > 0 ||
            PARSE_FAIL(parser, name.position, "'%s' needs at least one value", argument->name));
}

static bool parse_attribute_name(mil_parser *parser, mil_token *out) {
    return take_word(parser, "an attribute's name", out) && parser_expect(parser, '=');
}

static bool parse_program_attribute(mil_parser *parser, void *unused) {
    (void)unused;
    mil_token name;
    return parse_attribute_name(parser, &name) && skip_value(parser);
}

static bool parse_function_attribute(mil_parser *parser, void *unused) {
    (void)unused;
    mil_token name;
    mil_value *value;
    if (!parse_attribute_name(parser, &name))
        return false;
    if (!token_is_word(&name, "FlexibleShapeInformation"))
        return skip_value(parser);
    return parse_value(parser, &value) && read_flexibility(parser, value);
}

static bool parse_operation_attribute(mil_parser *parser, void *operation) {
    mil_token name;
    mil_variable *variable;
    if (!parse_attribute_name(parser, &name))
        return false;
    if (!mil_keeps_attribute(operation, name.text, name.length))
        return skip_value(parser);
    if (!parse_inline(parser, &variable))
        return false;
    mil_argument *argument =
        mil_add_argument(&parser->builder, operation, shared_word(parser, &name));
    argument->is_attribute = true;
    mil_bind(&parser->builder, argument, variable);
    return true;
}

/* [attrs], where attrs = "[" [ident "=" value {"," ident "=" value}] "]" ; */
static bool parse_attributes(mil_parser *parser, item_parser *attribute, void *owner) {
    return !token_is_mark(&parser->lexer.token, '[') || parse_list(parser, "[]", attribute, owner);
}

static bool parse_block_input(mil_parser *parser, void *context) {
    mil_block *block = context;
    mil_variable *input;
    if (!parse_declaration(parser, &input))
        return false;
    ARENA_APPEND(parser->arena, block->inputs, block->input_count, input);
    return define(parser, input);
}

static bool parse_block_output(mil_parser *parser, void *context) {
    mil_block *block = context;
    mil_variable *output;
    if (!parse_reference(parser, "an output's name", &output))
        return false;
    ARENA_APPEND(parser->arena, block->outputs, block->output_count, output);
    return true;
}

/* {block}, where block = ["(" [decls] ")"] body ; */
static bool parse_blocks(mil_parser *parser, mil_operation *operation) {
    const mil_token *token = &parser->lexer.token;
    while (token_is_mark(token, '(') || token_is_mark(token, '{')) {
        mil_block *block = arena_allocate(parser->arena, 1, sizeof *block);
        ARENA_APPEND(parser->arena, operation->blocks, operation->block_count, block);
        if (!scope_enter(&parser->scope))
            return TOO_DEEP(parser);
        if (token_is_mark(token, '(') && !parse_list(parser, "()", parse_block_input, block))
            return false;
        if (!parse_body(parser, block))
            return false;
        scope_leave(&parser->scope);
    }
    return true;
}

/* [decls "="] */
static bool parse_results(mil_parser *parser, mil_operation *operation) {
    if (!parser_at_type(parser))
        return true;
    do {
        mil_variable *output;
        if (!parse_declaration(parser, &output))
            return false;
        mil_add_output(&parser->builder, operation, output);
    } while (parser_accept(parser, ','));
    return parser_expect(parser, '=');
}

/* "<" ident ">" */
static bool parse_opset(mil_parser *parser, mil_token *out) {
    return parser_expect(parser, '<') && take_word(parser, "an opset such as ios18", out) &&
           parser_expect(parser, '>');
}

/* ident ["<" ident ">"] */
static bool parse_operation_name(mil_parser *parser, mil_operation *operation) {
    mil_token name;
    mil_token opset;
    if (!take_word(parser, operation->output_count ? "an op's name" : "a statement or '}'", &name))
        return false;
    operation->name = shared_word(parser, &name);
    operation->position = name.position;
    if (operation->output_count == 0 && token_is_mark(&parser->lexer.token, '='))
        return PARSE_FAIL(parser, name.position,
                          "'%s' needs a type before it, such as tensor<fp16, [1, 64]>",
                          operation->name);
    return !token_is_mark(&parser->lexer.token, '<') || parse_opset(parser, &opset);
}

/* statement = [decls "="] ident ["<" ident ">"] "(" [arg {"," arg}] ")" [attrs] {block} ";" ; */
static bool parse_statement(mil_parser *parser, mil_block *block) {
    mil_operation *operation = mil_operation_new(&parser->builder, NULL, (mil_position){0});
    if (!parse_results(parser, operation) || !parse_operation_name(parser, operation) ||
        !parse_list(parser, "()", parse_argument, operation) ||
        !parse_attributes(parser, parse_operation_attribute, operation) ||
        !parse_blocks(parser, operation) || !parser_expect(parser, ';'))
        return false;
    for (size_t i = 0; i < operation->output_count; i++) {
        if (!define(parser, operation->outputs[i]))
            return false;
    }
    mil_append(&parser->builder, block, operation);
    return mil_finish_operation(parser->builder.program, operation, parser->max_operations,
                                parser->error);
}

/* body = "{" {statement} "}" "->" "(" [ident {"," ident}] ")" ; */
static bool parse_body(mil_parser *parser, mil_block *block) {
    if (!parser_expect(parser, '{'))
        return false;
    while (!parser_accept(parser, '}')) {
        if (!parse_statement(parser, block))
            return false;
    }
    if (parser->lexer.token.kind != TOKEN_ARROW)
        return UNEXPECTED(parser, "'->' and the outputs");
    lexer_take(&parser->lexer);
    block->position = parser->lexer.token.position;
    return parse_list(parser, "()", parse_block_output, block);
}

/* function = "func" ident "<" ident ">" "(" [decls] ")" [attrs] body ";" ; */
static bool parse_function(mil_parser *parser) {
    mil_token name;
    mil_token opset;
    if (!parser_expect_word(parser, "func") || !take_word(parser, "a function's name", &name) ||
        !parse_opset(parser, &opset) ||
        !mil_add_function(&parser->builder, shared_word(parser, &name), shared_word(parser, &opset),
                          name.position, parser->error))
        return false;
    mil_block *body = &parser->builder.function->body;
    scope_clear(&parser->scope);
    return parse_list(parser, "()", parse_block_input, body) &&
           parse_attributes(parser, parse_function_attribute, NULL) && parse_body(parser, body) &&
           parser_expect(parser, ';');
}

/* "(" number ")" */
static bool parse_version(mil_parser *parser) {
    if (!parser_expect(parser, '('))
        return false;
    if (parser->lexer.token.kind != TOKEN_NUMBER)
        return UNEXPECTED(parser, "a version such as 1.3");
    mil_token version = lexer_take(&parser->lexer);
    parser->builder.program->version = shared_word(parser, &version);
    return parser_expect(parser, ')');
}

/* file = "program" "(" number ")" [attrs] "{" {function} "}" ; */
static bool parse_program(mil_parser *parser) {
    if (!parser_expect_word(parser, "program") || !parse_version(parser) ||
        !parse_attributes(parser, parse_program_attribute, NULL) || !parser_expect(parser, '{'))
        return false;
    while (!parser_accept(parser, '}')) {
        if (!parse_function(parser))
            return false;
    }
    return parser->lexer.token.kind == TOKEN_END || UNEXPECTED(parser, "the end of the file");
}

bool mil_parse_into(mil_program *program, const char *text, size_t size, size_t max_operations,
                    error_info *error) {
    if (!check_text_size(program->file_name, size, error))
        return false;
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t skipped = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    program->text = text + skipped;
    program->text_size = size - skipped;
    mil_parser parser = {
        .builder.program = program,
        .arena = &program->arena,
        .words.arena = &program->arena,
        .max_operations = max_operations,
        .error = error,
    };
    lexer_start(&parser.lexer, program->text, program->text_size);
    bool parsed = parse_program(&parser);
    scope_clear(&parser.scope);
    return parsed;
}

static bool hand_over(mil_program *program, bool parsed, mil_program **out) {
    if (parsed)
        *out = program;
    else
        mil_program_free(program);
    return parsed;
}

bool mil_parse_text(const char *text, size_t size, size_t max_operations, mil_program **out,
                    error_info *error) {
    mil_program *program = mil_program_new("model.mil");
    return hand_over(program, mil_parse_into(program, text, size, max_operations, error), out);
}

bool mil_parse_file(const char *path, size_t max_operations, mil_program **out, error_info *error) {
    const char *slash = strrchr(path, '/');
    mil_program *program = mil_program_new(slash ? slash + 1 : path);
    const mil_mapping *file;
    bool parsed =
        mil_map_file(program, path, program->file_name, &file, error) &&
        mil_parse_into(program, (const char *)file->bytes, file->size, max_operations, error);
    return hand_over(program, parsed, out);
}
