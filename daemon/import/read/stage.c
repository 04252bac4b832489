#include "daemon/import/read/stage.h"

#include <string.h>

mil_variable *stage_emit(package_reader *reader, mil_block *block, const char *operation,
                         const char *name, mil_type type, const stage_operand *operands) {
    mil_builder *builder = &reader->builder;
    mil_operation *made = mil_operation_new(builder, operation, (mil_position){0});
    for (; operands->name; operands++)
        mil_bind(builder, mil_add_argument(builder, made, operands->name), operands->variable);
    mil_add_output(builder, made, mil_variable_new(builder, name, &type));
    mil_append(builder, block, made);
    return made->outputs[0];
}

mil_variable *stage_cast(package_reader *reader, mil_block *block, mil_variable *x,
                         mil_dtype dtype) {
    if (x->type.dtype == dtype)
        return x;
    void *data;
    mil_value *name =
        mil_tensor_new(reader->builder.program, &(mil_type){.dtype = MIL_STRING}, &data);
    *(const char **)data = mil_dtype_name(dtype);
    mil_type type = x->type;
    type.dtype = dtype;
    return stage_emit(reader, block, "cast", x->name, type,
                      GIVEN({"x", x}, {"dtype", mil_inline_new(&reader->builder, name)}));
}

bool stage_find(package_reader *reader, const name_table *values, const char *name,
                mil_variable **out) {
    *out = names_find(values, name, strlen(name));
    return *out || PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                                "the pipeline needs '%.100s', which is neither an input of its own "
                                "nor an earlier stage's output; rename it in one of them",
                                name);
}

bool stage_take(pipeline_reader *pipeline, const name_table *values, const char *name,
                const mil_type *wanted, mil_variable **out) {
    package_reader *reader = pipeline->reader;
    mil_block *body = &reader->builder.function->body;
    mil_variable *value;
    if (!stage_find(reader, values, name, &value))
        return false;
    if (value->index < body->input_count && mil_type_equal(&value->type, &UNTYPED))
        value->type = *wanted;
    mil_type converted = value->type;
    if (converted.kind == MIL_TENSOR)
        converted.dtype = wanted->dtype;
    char wanted_text[MIL_TYPE_TEXT_SIZE];
    char given_text[MIL_TYPE_TEXT_SIZE];
    if (!mil_type_compatible(&converted, wanted))
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                            "a stage of the pipeline takes '%s' as %s, but is given %s; convert "
                            "the stages with shapes that agree",
                            value->name, mil_type_text(wanted, wanted_text),
                            mil_type_text(&value->type, given_text));
    *out = stage_cast(reader, body, value, converted.dtype);
    return true;
}

/* Stops at an op that a later opset gives other operands or another meaning. Others only gain
 * options and types. */
static bool pass_undated(mil_operation *operation, void *found) {
    static const char *const prefixes[] = {
        "constexpr_lut_to_dense",
        "constexpr_sparse_to_dense",
        "crop_resize",
        "gather",
        "non_maximum_suppression",
        "resample",
        "scatter",
    };
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (strncmp(operation->name, prefixes[i], strlen(prefixes[i])) == 0) {
            *(const mil_operation **)found = operation;
            return false;
        }
    }
    return true;
}

/* Opsets are spelt "ios15" to "ios19", so they sort as text. */
void stage_append(pipeline_reader *pipeline, const mil_block *body, const char *opset) {
    mil_builder *builder = &pipeline->reader->builder;
    bool is_oldest = !pipeline->dated || strcmp(opset, pipeline->dated_opset) < 0;
    if (is_oldest && !mil_walk(body, pass_undated, &pipeline->dated))
        pipeline->dated_opset = opset;
    if (strcmp(opset, builder->function->opset) > 0)
        mil_set_opset(builder->function, opset);
    for (size_t i = 0; i < body->operation_count; i++)
        mil_append(builder, &builder->function->body, body->operations[i]);
}

bool stage_check_opsets(const pipeline_reader *pipeline) {
    const mil_builder *builder = &pipeline->reader->builder;
    return !pipeline->dated || strcmp(pipeline->dated_opset, builder->function->opset) == 0 ||
           MIL_FAIL_OPERATION(
               pipeline->reader->error, CODE_UNSUPPORTED, builder->program, pipeline->dated,
               "this stage is for %s and another is for %s, which may define %s "
               "differently; convert all with the same minimum_deployment_target",
               pipeline->dated_opset, builder->function->opset, pipeline->dated->name);
}
