#include "daemon/import/read/pipeline.h"

#include <string.h>

#include "daemon/import/read/description.h"
#include "daemon/import/read/suppression.h"

enum {
    DEEPEST_PIPELINE = 8
};

static bool read_stage(pipeline_reader *pipeline, Coreml__Model *stage, name_table *values);

const Coreml__Pipeline *pipeline_in(const Coreml__Model *model) {
    const Coreml__Model__Wrapped *wrapped =
        model->pipeline_classifier ? model->pipeline_classifier : model->pipeline_regressor;
    return wrapped ? wrapped->pipeline : model->pipeline;
}

static bool bind_input(pipeline_reader *pipeline, const name_table *values,
                       const Coreml__Named *input) {
    package_reader *reader = pipeline->reader;
    mil_type wanted;
    mil_variable *value;
    return package_read_type(reader, input->type, &wanted) &&
           stage_take(pipeline, values, input->name, &wanted, &value) &&
           (scope_define(&reader->scope, value) ||
            PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "'%s' is defined twice", value->name));
}

static const Coreml__Function *find_main(const Coreml__Model *stage) {
    const char *name = stage->description ? stage->description->default_function : "";
    for (size_t i = 0; i < stage->program->n_functions; i++) {
        if (strcmp(stage->program->functions[i]->name, *name ? name : "main") == 0)
            return stage->program->functions[i]->function;
    }
    return NULL;
}

static bool read_program(pipeline_reader *pipeline, const Coreml__Model *stage,
                         name_table *values) {
    package_reader *reader = pipeline->reader;
    const Coreml__Function *function = find_main(stage);
    Coreml__Block *block;
    const char *opset;
    if (!package_find_body(reader, "main", function, &block, &opset))
        return false;
    scope_clear(&reader->scope);
    for (size_t i = 0; i < function->n_inputs; i++) {
        if (!bind_input(pipeline, values, function->inputs[i]))
            return false;
    }
    mil_block body = {0};
    if (!package_read_block(reader, block, &body))
        return false;
    stage_append(pipeline, &body, opset);
    for (size_t i = 0; i < body.output_count; i++)
        *names_slot(values, body.outputs[i]->name) = body.outputs[i];
    return true;
}

static bool pass_values(package_reader *reader, Coreml__Feature *const *features, size_t count,
                        const name_table *from, name_table *to) {
    for (size_t i = 0; i < count; i++) {
        mil_variable *value;
        if (!stage_find(reader, from, features[i]->name, &value))
            return false;
        *names_slot(to, value->name) = value;
    }
    return true;
}

static bool read_stages(pipeline_reader *pipeline, const Coreml__Pipeline *stages,
                        name_table *values) {
    for (size_t i = 0; i < stages->n_stages; i++) {
        Coreml__Model *stage =
            package_decode_part(pipeline->reader, &coreml__model__descriptor, &stages->stages[i]);
        if (!stage)
            return false;
        bool was_read = read_stage(pipeline, stage, values);
        coreml__model__free_unpacked(stage, NULL);
        if (!was_read)
            return false;
    }
    return true;
}

/* Its stages see only its inputs, and later ones see only its outputs. */
static bool read_pipeline(pipeline_reader *pipeline, const Coreml__Model *model,
                          name_table *values) {
    package_reader *reader = pipeline->reader;
    const Coreml__Description *own = model->description;
    if (pipeline->depth == DEEPEST_PIPELINE)
        return PACKAGE_FAIL(reader, CODE_LIMIT,
                            "pipelines may be nested %d deep at most; put the stages in one",
                            DEEPEST_PIPELINE);
    name_table inside = {.arena = reader->arena};
    pipeline->depth++;
    bool was_read = pass_values(reader, own->inputs, own->n_inputs, values, &inside) &&
                    pass_values(reader, own->states, own->n_states, values, &inside) &&
                    read_stages(pipeline, pipeline_in(model), &inside) &&
                    pass_values(reader, own->outputs, own->n_outputs, &inside, values);
    pipeline->depth--;
    return was_read;
}

static bool read_stage(pipeline_reader *pipeline, Coreml__Model *stage, name_table *values) {
    if (stage->program)
        return read_program(pipeline, stage, values);
    if (!pipeline_in(stage) && !stage->suppression)
        return PACKAGE_FAIL(pipeline->reader, CODE_UNSUPPORTED, "in a stage of the pipeline: %s",
                            package_describe_other(stage));
    if (!stage->description)
        return PACKAGE_FAIL(pipeline->reader, CODE_INVALID_MODEL,
                            "this is a pipeline that names no inputs or outputs; export it again");
    return stage->suppression ? suppression_read(pipeline, stage, values)
                              : read_pipeline(pipeline, stage, values);
}

static bool add_inputs(package_reader *reader, Coreml__Feature *const *features, size_t count,
                       name_table *values) {
    mil_block *body = &reader->builder.function->body;
    for (size_t i = 0; i < count; i++) {
        mil_variable *input;
        if (!package_new_variable(reader, features[i]->name, &UNTYPED, &input))
            return false;
        void **slot = names_slot(values, input->name);
        if (*slot)
            return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "'%s' is defined twice", input->name);
        *slot = input;
        ARENA_APPEND(reader->arena, body->inputs, body->input_count, input);
    }
    return true;
}

static bool finish_ports(package_reader *reader, const Coreml__Description *description,
                         const name_table *values) {
    mil_block *body = &reader->builder.function->body;
    scope_clear(&reader->scope);
    for (size_t i = 0; i < body->input_count; i++) {
        if (mil_type_equal(&body->inputs[i]->type, &UNTYPED))
            return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                                "no stage of the pipeline takes its input '%s'; remove it",
                                body->inputs[i]->name);
        scope_define(&reader->scope, body->inputs[i]);
    }
    package_read_flexibility(reader, description);
    for (size_t i = 0; i < description->n_outputs; i++) {
        mil_variable *output;
        if (!stage_find(reader, values, description->outputs[i]->name, &output))
            return false;
        ARENA_APPEND(reader->arena, body->outputs, body->output_count, output);
    }
    return true;
}

bool pipeline_read(package_reader *reader, Coreml__Model *model) {
    static const Coreml__Description empty = COREML__DESCRIPTION__INIT;
    const Coreml__Description *description = model->description ? model->description : &empty;
    if (!mil_add_function(&reader->builder, "main", "ios15", (mil_position){0}, reader->error))
        return false;
    description_read_features(reader->builder.program, reader->builder.function, description);
    pipeline_reader pipeline = {.reader = reader};
    name_table values = {.arena = reader->arena};
    return add_inputs(reader, description->inputs, description->n_inputs, &values) &&
           add_inputs(reader, description->states, description->n_states, &values) &&
           read_stage(&pipeline, model, &values) && stage_check_opsets(&pipeline) &&
           finish_ports(reader, description, &values);
}
