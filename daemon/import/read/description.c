#include "daemon/import/read/description.h"

#include <string.h>

#include "daemon/mil/build.h"
#include "proto/base/text.h"

/* Core ML's numbers for the types of arrays. */
enum {
    ARRAY_FLOAT16 = 0x10010,
    ARRAY_FLOAT32 = 0x10020,
    ARRAY_FLOAT64 = 0x10040,
    ARRAY_INT8 = 0x20008,
    ARRAY_INT32 = 0x20020
};

Coreml__FunctionDescription description_of(const Coreml__Description *description,
                                           const char *function) {
    for (size_t i = 0; i < description->n_functions; i++) {
        if (strcmp(description->functions[i]->name, function) == 0)
            return *description->functions[i];
    }
    return (Coreml__FunctionDescription){.n_inputs = description->n_inputs,
                                         .inputs = description->inputs,
                                         .n_outputs = description->n_outputs,
                                         .outputs = description->outputs,
                                         .label_output = description->label_output,
                                         .probabilities_output = description->probabilities_output};
}

static const char *keep_text(mil_program *program, const char *text) {
    size_t size = strlen(text) + 1;
    char *kept = arena_allocate(&program->arena, size, 1);
    text_copy(kept, size, text);
    return kept;
}

static tensor_dtype array_dtype(int32_t number) {
    switch (number) {
    case ARRAY_FLOAT16:
        return mil_dtype_at_port(MIL_FP16);
    case ARRAY_FLOAT32:
        return mil_dtype_at_port(MIL_FP32);
    case ARRAY_FLOAT64:
        return mil_dtype_at_port(MIL_FP64);
    case ARRAY_INT8:
        return mil_dtype_at_port(MIL_INT8);
    case ARRAY_INT32:
        return mil_dtype_at_port(MIL_INT32);
    default:
        return 0;
    }
}

static const char *color_name(int32_t number) {
    switch (number) {
    case COLOR_GRAY:
        return "gray";
    case COLOR_RGB:
        return "rgb";
    case COLOR_BGR:
        return "bgr";
    case COLOR_GRAY_FLOAT:
        return "gray_float";
    default:
        return NULL;
    }
}

static void read_type(const Coreml__FeatureType *type, mil_feature *out) {
    out->is_optional = type->optional;
    if (type->array) {
        const Coreml__Array *array = type->array;
        out->dtype = array_dtype(array->dtype);
        out->default_value = array->double_default + array->float_default + array->integer_default;
    } else if (type->image) {
        out->color = color_name(type->image->color_space);
        out->kind = out->color ? FEATURE_IMAGE : FEATURE_TENSOR;
    } else if (type->dictionary) {
        out->kind = FEATURE_PROBABILITIES;
    } else if (type->real || type->integer) {
        out->kind = FEATURE_NUMBER;
        out->dtype = mil_dtype_at_port(type->real ? MIL_FP64 : MIL_INT64);
    }
}

static mil_feature_list read_list(mil_program *program, Coreml__Feature *const *given, size_t count,
                                  const char *label_name) {
    mil_feature *features = arena_allocate(&program->arena, count, sizeof *features);
    for (size_t i = 0; i < count; i++) {
        features[i].name = keep_text(program, given[i]->name);
        features[i].description = keep_text(program, given[i]->description);
        if (*label_name && strcmp(given[i]->name, label_name) == 0)
            features[i].kind = FEATURE_LABEL;
        else if (given[i]->type)
            read_type(given[i]->type, &features[i]);
    }
    return (mil_feature_list){count, features};
}

void description_read_features(mil_program *program, mil_function *function,
                               const Coreml__Description *description) {
    Coreml__FunctionDescription own = description_of(description, function->name);
    function->interface.inputs = read_list(program, own.inputs, own.n_inputs, "");
    function->interface.outputs = read_list(program, own.outputs, own.n_outputs, own.label_output);
}

void description_read_metadata(mil_program *program, const Coreml__Description *description) {
    const Coreml__Metadata *given = description->metadata;
    if (!given)
        return;
    mil_metadata *out = &program->metadata;
    out->description = keep_text(program, given->description);
    out->version = keep_text(program, given->version);
    out->author = keep_text(program, given->author);
    out->license = keep_text(program, given->license);
    for (size_t i = 0; i < given->n_custom; i++) {
        mil_metadata_entry entry = {keep_text(program, given->custom[i]->key),
                                    keep_text(program, given->custom[i]->value)};
        ARENA_APPEND(&program->arena, out->custom, out->custom_count, entry);
    }
}

void description_find_labels(mil_function *function) {
    for (size_t i = 0; i < function->body.output_count; i++) {
        const mil_operation *source = function->body.outputs[i]->producer;
        if (!source || !mil_operation_is(source, "classify"))
            continue;
        const mil_variable *probabilities = mil_operand(source, "probabilities");
        function->interface.labels = mil_constant_operand(source, "classes");
        function->interface.probabilities = probabilities ? probabilities->name : NULL;
    }
}

mil_value *labels_new(mil_program *program) {
    mil_value *labels = arena_allocate(&program->arena, 1, sizeof *labels);
    labels->type.kind = MIL_LIST;
    return labels;
}

static void *add_label(mil_program *program, mil_value *labels, mil_dtype dtype) {
    void *data;
    mil_value *label = mil_tensor_new(program, &(mil_type){.dtype = dtype}, &data);
    ARENA_APPEND(&program->arena, labels->items, labels->item_count, label);
    return data;
}

void labels_add_text(mil_program *program, mil_value *labels, const char *text, size_t length) {
    const char **label = add_label(program, labels, MIL_STRING);
    *label = arena_string(&program->arena, text, length);
}

void labels_add_number(mil_program *program, mil_value *labels, int64_t number) {
    int64_t *label = add_label(program, labels, MIL_INT64);
    *label = number;
}
