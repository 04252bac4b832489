#include "daemon/import/read/package.h"

#include "daemon/import/read/description.h"
#include "daemon/import/read/pipeline.h"

enum {
    FIRST_SPECIFICATION_OF_VERSION_1_3 = 9
};

static bool read_function(package_reader *reader, const Coreml__Program__Entry *entry,
                          const Coreml__Description *description) {
    const char *name;
    if (!package_read_word(reader, "a function", entry->name, &name))
        return false;
    const Coreml__Function *function = entry->function;
    Coreml__Block *block;
    const char *opset;
    if (!package_find_body(reader, name, function, &block, &opset))
        return false;
    if (!mil_add_function(&reader->builder, name, opset, (mil_position){0}, reader->error))
        return false;
    mil_block *body = &reader->builder.function->body;
    scope_clear(&reader->scope);
    if (!package_read_inputs(reader, function->inputs, function->n_inputs, body))
        return false;
    if (description) {
        package_read_flexibility(reader, description);
        description_read_features(reader->builder.program, reader->builder.function, description);
    }
    return package_read_block(reader, block, body);
}

static bool read_functions(package_reader *reader, const Coreml__Model *model) {
    mil_program *program = reader->builder.program;
    if (!model->program)
        return PACKAGE_FAIL(reader, CODE_UNSUPPORTED, "%s", package_describe_other(model));
    const Coreml__Description *description = model->description;
    for (size_t i = 0; i < model->program->n_functions; i++) {
        if (!read_function(reader, model->program->functions[i], description))
            return false;
    }
    const mil_function *named =
        description ? mil_find_function(program, description->default_function) : NULL;
    program->default_function = named ? named->name : NULL;
    return true;
}

static bool read_model(package_reader *reader, Coreml__Model *model) {
    mil_program *program = reader->builder.program;
    bool is_recent = model->specification_version >= FIRST_SPECIFICATION_OF_VERSION_1_3;
    program->version = is_recent ? "1.3" : "1.0";
    if (model->description)
        description_read_metadata(program, model->description);
    bool has_stages = !model->program && (pipeline_in(model) || model->suppression);
    return has_stages ? pipeline_read(reader, model) : read_functions(reader, model);
}

bool package_read(mil_program *program, const mil_mapping *file, size_t max_operations,
                  error_info *error) {
    package_reader reader = {
        .builder.program = program,
        .arena = &program->arena,
        .words.arena = &program->arena,
        .max_operations = max_operations,
        .error = error,
    };
    decode_failure failure;
    Coreml__Model *model =
        decode_message(&coreml__model__descriptor, file->bytes, file->size, file, &failure);
    if (!model) {
        package_report_failure(&reader, failure);
        return false;
    }
    bool was_read = read_model(&reader, model);
    coreml__model__free_unpacked(model, NULL);
    scope_clear(&reader.scope);
    return was_read;
}
