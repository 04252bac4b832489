#include "daemon/mil/build.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/model_files.h"
#include "proto/base/text.h"

enum {
    NEWEST_OPSET = 18
};

mil_program *mil_program_new(const char *file_name) {
    mil_arena arena = {0};
    mil_program *program = arena_allocate(&arena, 1, sizeof *program);
    program->file_name = arena_string(&arena, file_name, strlen(file_name));
    program->arena = arena;
    return program;
}

/* An opset of another family is taken to be a recent one. */
void mil_set_opset(mil_function *function, const char *opset) {
    bool is_ios = strncmp(opset, "ios", strlen("ios")) == 0;
    long version = is_ios ? strtol(opset + strlen("ios"), NULL, 10) : 0;
    function->opset = opset;
    function->opset_version = version > 0 && version < 1000 ? (int)version : NEWEST_OPSET;
}

bool mil_add_function(mil_builder *builder, const char *name, const char *opset,
                      mil_position position, error_info *error) {
    mil_program *program = builder->program;
    if (program->function_count == MIL_MAX_FUNCTIONS)
        return MIL_FAIL(error, CODE_LIMIT, program, position,
                        "a program may have at most %d functions; split it", MIL_MAX_FUNCTIONS);
    if (mil_find_function(program, name))
        return MIL_FAIL(error, CODE_INVALID_MODEL, program, position,
                        "there are two functions named '%s'; rename one", name);
    builder->function = arena_allocate(&program->arena, 1, sizeof *builder->function);
    *builder->function = (mil_function){.name = name, .position = position};
    mil_set_opset(builder->function, opset);
    ARENA_APPEND(&program->arena, program->functions, program->function_count, builder->function);
    return true;
}

mil_flexibility *mil_flexibility_of(mil_builder *builder, size_t input) {
    mil_arena *arena = &builder->program->arena;
    mil_function *function = builder->function;
    if (!function->flexibility)
        function->flexibility =
            arena_allocate(arena, function->body.input_count, sizeof *function->flexibility);
    if (!function->flexibility[input])
        function->flexibility[input] = arena_allocate(arena, 1, sizeof(mil_flexibility));
    return function->flexibility[input];
}

mil_variable *mil_variable_new(mil_builder *builder, const char *name, const mil_type *type) {
    mil_variable *variable = arena_allocate(&builder->program->arena, 1, sizeof *variable);
    variable->name = name;
    variable->type = *type;
    variable->index = builder->function->variable_count++;
    return variable;
}

mil_variable *mil_inline_new(mil_builder *builder, mil_value *value) {
    mil_variable *variable = mil_variable_new(builder, NULL, &value->type);
    variable->value = value;
    variable->position = value->position;
    return variable;
}

mil_value *mil_tensor_new(mil_program *program, const mil_type *type, void **data) {
    mil_value *value = arena_allocate(&program->arena, 1, sizeof *value);
    *data = arena_allocate(&program->arena, mil_type_bytes(type), 1);
    value->type = *type;
    value->data = *data;
    return value;
}

/* Drops empty and "." parts and resolves "..". False if the path leaves its folder or names it. */
static bool tidy_path(const char *path, char *out) {
    size_t used = 0;
    while (*path) {
        size_t length = strcspn(path, "/");
        if (length == 2 && memcmp(path, "..", 2) == 0) {
            if (used == 0)
                return false;
            while (used > 0 && out[--used] != '/')
                continue;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (used > 0)
                out[used++] = '/';
            memcpy(out + used, path, length);
            used += length;
        }
        path += length + (path[length] == '/');
    }
    out[used] = '\0';
    return used > 0;
}

bool mil_value_set_blob(mil_program *program, mil_value *value, const char *path, uint64_t offset,
                        error_info *error) {
    char tidy[MIL_MAX_NAME_BYTES + 1];
    size_t prefix = strlen(MODEL_PATH_PREFIX);
    if (strlen(path) > MIL_MAX_NAME_BYTES || !text_is_utf8(path))
        return MIL_FAIL(error, CODE_INVALID_MODEL, program, value->position,
                        "a weight file's path must be UTF-8, of at most %d bytes",
                        MIL_MAX_NAME_BYTES);
    if (strncmp(path, MODEL_PATH_PREFIX, prefix) != 0 || !tidy_path(path + prefix, tidy))
        return MIL_FAIL(error, CODE_INVALID_MODEL, program, value->position,
                        "the weight file \"%s\" is outside the model's folder; move it inside, and "
                        "write its path as \"" MODEL_PATH_PREFIX "weights/NAME\"",
                        path);
    const mil_type *type = &value->type;
    if (type->kind != MIL_TENSOR || type->dtype == MIL_STRING || !mil_type_is_fixed(type))
        return MIL_FAIL(error, CODE_INVALID_MODEL, program, value->position,
                        "a value in a weight file must be a numeric tensor of fixed shape");
    value->blob_path = arena_string(&program->arena, tidy, strlen(tidy));
    value->blob_offset = offset;
    ARENA_APPEND(&program->arena, program->blobs, program->blob_count, value);
    return true;
}

mil_operation *mil_operation_new(mil_builder *builder, const char *name, mil_position position) {
    mil_operation *operation = arena_allocate(&builder->program->arena, 1, sizeof *operation);
    operation->name = name;
    operation->position = position;
    return operation;
}

mil_argument *mil_add_argument(mil_builder *builder, mil_operation *operation, const char *name) {
    ARENA_APPEND(&builder->program->arena, operation->arguments, operation->argument_count,
                 (mil_argument){.name = name});
    return &operation->arguments[operation->argument_count - 1];
}

void mil_bind(mil_builder *builder, mil_argument *argument, mil_variable *variable) {
    ARENA_APPEND(&builder->program->arena, argument->variables, argument->count, variable);
}

void mil_add_output(mil_builder *builder, mil_operation *operation, mil_variable *variable) {
    variable->producer = operation;
    ARENA_APPEND(&builder->program->arena, operation->outputs, operation->output_count, variable);
}

void mil_append(mil_builder *builder, mil_block *block, mil_operation *operation) {
    ARENA_APPEND(&builder->program->arena, block->operations, block->operation_count, operation);
}

bool mil_keeps_attribute(const mil_operation *operation, const char *name, size_t length) {
    static const char *const operands[] = {
        "axis",         "indices",        "lut",    "mask",        "nonzero_data",
        "output_dtype", "quantized_data", "scale",  "shape",       "source_val",
        "zero_point",   "data",           "offset", "vector_axis",
    };
    if (mil_operation_is(operation, "const"))
        return length == strlen("val") && memcmp(name, "val", length) == 0;
    if (!mil_operation_is_constexpr(operation))
        return false;
    for (size_t i = 0; i < sizeof operands / sizeof *operands; i++) {
        if (length == strlen(operands[i]) && memcmp(name, operands[i], length) == 0)
            return true;
    }
    return false;
}

static bool finish_constant(const mil_program *program, mil_operation *operation,
                            error_info *error) {
    const mil_variable *given = mil_operand(operation, "val");
    if (!given || given->name || operation->argument_count != 1 ||
        operation->arguments[0].count != 1 || operation->output_count != 1 ||
        operation->block_count > 0)
        return MIL_FAIL_OPERATION(error, CODE_INVALID_MODEL, program, operation,
                                  "a const has one output and one value: write `TYPE name = "
                                  "const()[val = TYPE(...)];`");
    mil_variable *output = operation->outputs[0];
    char declared[MIL_TYPE_TEXT_SIZE];
    char actual[MIL_TYPE_TEXT_SIZE];
    if (!mil_type_compatible(&output->type, &given->type))
        return MIL_FAIL_OPERATION(error, CODE_INVALID_MODEL, program, operation,
                                  "'%s' is declared as %s, but its value is %s", output->name,
                                  mil_type_text(&output->type, declared),
                                  mil_type_text(&given->type, actual));
    output->type = given->type;
    output->value = given->value;
    operation->argument_count = 0;
    return true;
}

bool mil_finish_operation(mil_program *program, mil_operation *operation, size_t max_operations,
                          error_info *error) {
    if (++program->operation_count > max_operations && max_operations > 0)
        return MIL_FAIL_OPERATION(error, CODE_LIMIT, program, operation,
                                  "the program has more than %zu ops; split it, or raise anebd's "
                                  "--max-ops",
                                  max_operations);
    if (operation->argument_count > MIL_MAX_ARGUMENTS)
        return MIL_FAIL_OPERATION(error, CODE_LIMIT, program, operation,
                                  "an op may have at most %d arguments", MIL_MAX_ARGUMENTS);
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        if (mil_find_argument(operation, argument->name) != argument)
            return MIL_FAIL_OPERATION(error, CODE_INVALID_MODEL, program, operation,
                                      "the argument '%s' is given twice", argument->name);
    }
    return !mil_operation_is(operation, "const") || finish_constant(program, operation, error);
}
