#include "daemon/import/read/package_reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/text/lexer.h"
#include "proto/base/text.h"

void package_report(package_reader *reader, error_code code, const char *format, ...) {
    char cause[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const mil_program *program = reader->builder.program;
    if (reader->operation)
        mil_operation_error(reader->error, code, program, reader->operation, "%s", cause);
    else
        mil_error(reader->error, code, program, (mil_position){0}, "%s", cause);
}

void package_report_failure(package_reader *reader, decode_failure failure) {
    if (failure == DECODE_NO_MEMORY)
        package_report(reader, CODE_NO_MEMORY, "out of memory while decoding it");
    else if (failure == DECODE_OVER_BUDGET)
        package_report(reader, CODE_LIMIT,
                       "decoding it would take far more memory than its size can justify; the file "
                       "is damaged");
    else
        package_report(reader, CODE_INVALID_MODEL,
                       "this is not a Core ML model, or it is cut off or damaged; copy it again");
}

void *package_decode_part(package_reader *reader, const ProtobufCMessageDescriptor *descriptor,
                          ProtobufCBinaryData *bytes) {
    decode_failure failure;
    void *message = decode_message(descriptor, bytes->data, bytes->len, NULL, &failure);
    free(bytes->data);
    *bytes = (ProtobufCBinaryData){0};
    if (!message)
        package_report_failure(reader, failure);
    return message;
}

bool package_read_word(package_reader *reader, const char *what, const char *text,
                       const char **out) {
    size_t length = strlen(text);
    if (length > MIL_MAX_NAME_BYTES || !mil_is_identifier(text))
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                            "\"%.100s\" is no name for %s: use letters, digits and '_'", text,
                            what);
    char *word = names_find(&reader->words, text, length);
    if (!word) {
        word = arena_string(reader->arena, text, length);
        *names_slot(&reader->words, word) = word;
    }
    *out = word;
    return true;
}

bool package_new_variable(package_reader *reader, const char *name, const mil_type *type,
                          mil_variable **out) {
    size_t length = strlen(name);
    if (length == 0 || length > MIL_MAX_NAME_BYTES || !text_is_utf8(name))
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                            "a variable's name must be UTF-8, of 1 to %d bytes",
                            MIL_MAX_NAME_BYTES);
    *out = mil_variable_new(&reader->builder, arena_string(reader->arena, name, length), type);
    return true;
}

static bool read_variable(package_reader *reader, const Coreml__Named *named, mil_variable **out) {
    mil_type type;
    return package_read_type(reader, named->type, &type) &&
           package_new_variable(reader, named->name, &type, out);
}

static bool define(package_reader *reader, mil_variable *variable) {
    return scope_define(&reader->scope, variable) ||
           PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "'%s' is defined twice", variable->name);
}

static bool read_reference(package_reader *reader, const char *name, mil_variable **out) {
    *out = scope_find(&reader->scope, name, strlen(name));
    return *out ||
           PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "'%s' is not defined before its use", name);
}

bool package_read_inputs(package_reader *reader, Coreml__Named *const *inputs, size_t count,
                         mil_block *out) {
    for (size_t i = 0; i < count; i++) {
        mil_variable *input;
        if (!read_variable(reader, inputs[i], &input) || !define(reader, input))
            return false;
        ARENA_APPEND(reader->arena, out->inputs, out->input_count, input);
    }
    return true;
}

static bool bind_value(package_reader *reader, const Coreml__Value *given, mil_argument *argument) {
    mil_value *value;
    if (!package_read_value(reader, given, &value))
        return false;
    mil_bind(&reader->builder, argument, mil_inline_new(&reader->builder, value));
    return true;
}

static bool read_binding(package_reader *reader, const Coreml__Binding *binding,
                         mil_argument *argument) {
    if (binding->value)
        return bind_value(reader, binding->value, argument);
    mil_variable *variable;
    if (!read_reference(reader, binding->name, &variable))
        return false;
    mil_bind(&reader->builder, argument, variable);
    return true;
}

static bool read_argument(package_reader *reader, const Coreml__Operation__Input *input,
                          mil_operation *operation) {
    const char *name;
    if (!input->argument || input->argument->n_bindings == 0)
        return true;
    if (!package_read_word(reader, "an argument", input->name, &name))
        return false;
    mil_argument *argument = mil_add_argument(&reader->builder, operation, name);
    for (size_t i = 0; i < input->argument->n_bindings; i++) {
        if (!read_binding(reader, input->argument->bindings[i], argument))
            return false;
    }
    return true;
}

static bool read_attribute(package_reader *reader, const Coreml__Operation__Attribute *attribute,
                           mil_operation *operation) {
    const char *name;
    if (!mil_keeps_attribute(operation, attribute->name, strlen(attribute->name)))
        return true;
    if (!package_read_word(reader, "an attribute", attribute->name, &name))
        return false;
    mil_argument *argument = mil_add_argument(&reader->builder, operation, name);
    argument->is_attribute = true;
    return bind_value(reader, attribute->value, argument);
}

static bool read_nested_block(package_reader *reader, ProtobufCBinaryData *bytes,
                              mil_operation *operation) {
    if (!scope_enter(&reader->scope))
        return PACKAGE_FAIL(reader, CODE_LIMIT, "nesting deeper than %d levels is not supported",
                            MIL_MAX_NESTING);
    Coreml__Block *block = package_decode_part(reader, &coreml__block__descriptor, bytes);
    if (!block)
        return false;
    mil_block *out = arena_allocate(reader->arena, 1, sizeof *out);
    ARENA_APPEND(reader->arena, operation->blocks, operation->block_count, out);
    bool was_read = package_read_inputs(reader, block->inputs, block->n_inputs, out) &&
                    package_read_block(reader, block, out);
    coreml__block__free_unpacked(block, NULL);
    scope_leave(&reader->scope);
    return was_read;
}

static bool read_parts(package_reader *reader, Coreml__Operation *given, mil_operation *operation) {
    for (size_t i = 0; i < given->n_outputs; i++) {
        mil_variable *output;
        if (!read_variable(reader, given->outputs[i], &output))
            return false;
        mil_add_output(&reader->builder, operation, output);
    }
    for (size_t i = 0; i < given->n_inputs; i++) {
        if (!read_argument(reader, given->inputs[i], operation))
            return false;
    }
    for (size_t i = 0; i < given->n_attributes; i++) {
        if (!read_attribute(reader, given->attributes[i], operation))
            return false;
    }
    for (size_t i = 0; i < given->n_blocks; i++) {
        if (!read_nested_block(reader, &given->blocks[i], operation))
            return false;
    }
    for (size_t i = 0; i < operation->output_count; i++) {
        if (!define(reader, operation->outputs[i]))
            return false;
    }
    return true;
}

static bool read_operation(package_reader *reader, Coreml__Operation *given, mil_block *block) {
    const char *name;
    if (!package_read_word(reader, "an op", given->name, &name))
        return false;
    mil_operation *operation = mil_operation_new(&reader->builder, name, (mil_position){0});
    const mil_operation *outer = reader->operation;
    reader->operation = operation;
    if (!read_parts(reader, given, operation))
        return false;
    reader->operation = outer;
    mil_append(&reader->builder, block, operation);
    return mil_finish_operation(reader->builder.program, operation, reader->max_operations,
                                reader->error);
}

bool package_read_block(package_reader *reader, Coreml__Block *block, mil_block *out) {
    for (size_t i = 0; i < block->n_operations; i++) {
        Coreml__Operation *operation =
            package_decode_part(reader, &coreml__operation__descriptor, &block->operations[i]);
        if (!operation)
            return false;
        bool was_read = read_operation(reader, operation, out);
        coreml__operation__free_unpacked(operation, NULL);
        if (!was_read)
            return false;
    }
    for (size_t i = 0; i < block->n_outputs; i++) {
        mil_variable *output;
        if (!read_reference(reader, block->outputs[i], &output))
            return false;
        ARENA_APPEND(reader->arena, out->outputs, out->output_count, output);
    }
    return true;
}

static const char *text_opset(const char *opset) {
    static const char *const names[][2] = {
        {"CoreML5", "ios15"}, {"CoreML6", "ios16"}, {"CoreML7", "ios17"},
        {"CoreML8", "ios18"}, {"CoreML9", "ios19"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(opset, names[i][0]) == 0)
            return names[i][1];
    }
    return NULL;
}

static Coreml__Block *find_body(const Coreml__Function *function) {
    for (size_t i = 0; function && i < function->n_blocks; i++) {
        if (strcmp(function->blocks[i]->opset, function->opset) == 0)
            return function->blocks[i]->block;
    }
    return NULL;
}

bool package_find_body(package_reader *reader, const char *name, const Coreml__Function *function,
                       Coreml__Block **block, const char **opset) {
    *block = find_body(function);
    if (!*block)
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "the function '%s' has no body", name);
    *opset = text_opset(function->opset);
    if (!*opset)
        return PACKAGE_FAIL(reader, CODE_UNSUPPORTED,
                            "the opset \"%.40s\" is unknown to this release; convert the model "
                            "with minimum_deployment_target=coremltools.target.iOS18",
                            function->opset);
    return true;
}

const char *package_describe_other(const Coreml__Model *model) {
    if (model->network || model->network_classifier || model->network_regressor)
        return "this is a legacy neural network, not an ML program; convert the original model "
               "again with coremltools.convert(..., convert_to=\"mlprogram\")";
    return "there is no ML program in it; convert the original model with "
           "coremltools.convert(..., convert_to=\"mlprogram\")";
}
