#include "daemon/import/read/source.h"

#include <string.h>
#include <unistd.h>

#include "daemon/import/read/compiled.h"
#include "daemon/import/read/description.h"
#include "daemon/import/read/package.h"
#include "daemon/mil/build.h"
#include "daemon/mil/mapping.h"
#include "daemon/mil/text/lexer.h"
#include "daemon/mil/text/parse.h"
#include "proto/base/model_files.h"

static bool starts_with(const mil_mapping *file, const char *start) {
    return file->size >= strlen(start) && memcmp(file->bytes, start, strlen(start)) == 0;
}

/* Python prints a program as "main[CoreML8](%x: ...", or as "main(%x: ...". */
static bool is_python_print(const mil_mapping *file) {
    mil_lexer lexer;
    lexer_start(&lexer, (const char *)file->bytes, file->size);
    if (lexer_take(&lexer).kind != TOKEN_WORD)
        return false;
    mil_token second = lexer_take(&lexer);
    mil_token third = lexer_take(&lexer);
    if (token_is_mark(&second, '['))
        return third.length > strlen("CoreML") && memcmp(third.text, "CoreML", 6) == 0;
    return token_is_mark(&second, '(') && token_is_mark(&third, '%');
}

/* What the file is, if it is one of the things that people pass by mistake. */
static const char *describe_mistake(const mil_mapping *file, source_format format) {
    if (file->size == 0)
        return "is empty; copy or export the model again";
    if (is_lfs_pointer(file->bytes, file->size))
        return LFS_POINTER_MESSAGE;
    if (is_zip_archive(file->bytes, file->size))
        return "is a zip archive. Unpack it and pass the .mlpackage or .mlmodelc inside; if it is "
               "a PyTorch checkpoint, convert it with coremltools";
    if (starts_with(file, "\xff\xfe") || starts_with(file, "\xfe\xff"))
        return "is UTF-16 text; save it as UTF-8";
    if (is_python_print(file))
        return "is coremltools' debug print of a program, which lacks its weights and is not MIL "
               "text; save the model as an .mlpackage and pass that";
    if (format == SOURCE_MLMODEL && starts_with(file, "program("))
        return "is MIL text; give it a name that ends in .mil";
    if (format == SOURCE_MIL && starts_with(file, "\x08"))
        return "is not MIL text but a protobuf. Pass a Core ML model as its .mlpackage folder; "
               "convert any other kind with coremltools";
    return NULL;
}

static bool read_into(mil_program *program, const char *path, source_format format,
                      size_t max_operations, error_info *error) {
    const mil_mapping *file;
    if (!mil_map_file(program, path, program->file_name, &file, error))
        return false;
    const char *mistake = describe_mistake(file, format);
    if (mistake)
        return FAIL(error, CODE_INVALID_MODEL, "%s %s", program->file_name, mistake);
    bool was_read = format == SOURCE_MLMODEL ? package_read(program, file, max_operations, error)
                                             : mil_parse_into(program, (const char *)file->bytes,
                                                              file->size, max_operations, error);
    mil_mapping_release(file);
    return was_read && (program->function_count > 0 ||
                        FAIL(error, CODE_INVALID_MODEL, "%s has no function", program->file_name));
}

static void read_description_beside(mil_program *program, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *beside =
        arena_format(&program->arena, "%.*s" DESCRIPTION_FILE, (int)(name - path), path);
    if (strcmp(name, MAIN_FILE_MIL) == 0 && access(beside, F_OK) == 0)
        compiled_read_description(program, beside);
}

bool source_read(const char *path, const char *name, source_format format, size_t max_operations,
                 mil_program **out, error_info *error) {
    mil_program *program = mil_program_new(name);
    if (!read_into(program, path, format, max_operations, error)) {
        mil_program_free(program);
        return false;
    }
    read_description_beside(program, path);
    for (size_t i = 0; i < program->function_count; i++)
        description_find_labels(program->functions[i]);
    *out = program;
    return true;
}

mil_function *source_default_function(const mil_program *program) {
    const char *name = program->default_function ? program->default_function : "main";
    return program->function_count == 1 ? program->functions[0] : mil_find_function(program, name);
}
