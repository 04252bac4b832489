#include "daemon/mil/text/print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/mil/build.h"
#include "proto/base/model_files.h"

/* The versions that programs written by hand give, and that the Neural Engine is known to take. */
#define BUILD_INFO                                                                                 \
    "{{\"coremlc-component-MIL\", \"3510.2.1\"}, {\"coremlc-version\", \"3505.4.1\"}, "            \
    "{\"coremltools-component-milinternal\", \"\"}, {\"coremltools-version\", \"9.0\"}}"

enum {
    INDENT = 4
};

typedef struct {
    FILE *out;
    bool scalars_are_tensors;
    int indent;
} printer;

static void print_body(printer *to, const mil_block *block);

static void print_separator(const printer *to, size_t index) {
    if (index > 0)
        fputs(", ", to->out);
}

static void print_type(const printer *to, const mil_type *type) {
    char text[MIL_TYPE_TEXT_SIZE];
    if (to->scalars_are_tensors && type->kind == MIL_TENSOR && type->rank == 0)
        fprintf(to->out, "tensor<%s, []>", mil_dtype_name(type->dtype));
    else
        fputs(mil_type_text(type, text), to->out);
}

static void print_quoted(const printer *to, const char *prefix, const char *text) {
    fprintf(to->out, "\"%s", prefix);
    for (; *text; text++) {
        if (strchr("\"\\\n\t", *text))
            fputc('\\', to->out);
        fputc(*text == '\n' ? 'n' : *text == '\t' ? 't' : *text, to->out);
    }
    fputc('"', to->out);
}

static void open_scalar(const printer *to, mil_dtype dtype) {
    print_type(to, &(mil_type){.dtype = dtype});
    fputc('(', to->out);
}

static void print_string_value(const printer *to, const char *prefix, const char *text) {
    open_scalar(to, MIL_STRING);
    print_quoted(to, prefix, text);
    fputc(')', to->out);
}

static void print_element(const printer *to, const mil_value *value, size_t index) {
    mil_dtype dtype = value->type.dtype;
    if (dtype == MIL_STRING)
        print_quoted(to, "", ((const char *const *)value->data)[index]);
    else if (dtype == MIL_BOOL)
        fputs(mil_value_integer(value, index) ? "true" : "false", to->out);
    else if (dtype == MIL_UINT64)
        fprintf(to->out, "%" PRIu64, ((const uint64_t *)value->data)[index]);
    else if (mil_dtype_is_integer(dtype))
        fprintf(to->out, "%" PRId64, mil_value_integer(value, index));
    else if (isnan(mil_value_number(value, index)))
        fputs("nan", to->out);
    else
        fprintf(to->out, "%a", mil_value_number(value, index));
}

static void print_elements(const printer *to, const mil_value *value, size_t axis, size_t *index) {
    if (axis == value->type.rank) {
        print_element(to, value, (*index)++);
        return;
    }
    fputc('[', to->out);
    bool is_empty = mil_type_count(&value->type) == 0;
    for (size_t i = 0; !is_empty && i < (size_t)value->type.shape[axis]; i++) {
        print_separator(to, i);
        print_elements(to, value, axis + 1, index);
    }
    fputc(']', to->out);
}

static void print_value(const printer *to, const mil_value *value) {
    print_type(to, &value->type);
    fputc('(', to->out);
    if (value->blob_path) {
        fputs("BLOBFILE(path = ", to->out);
        print_string_value(to, MODEL_PATH_PREFIX, value->blob_path);
        fputs(", offset = ", to->out);
        open_scalar(to, MIL_UINT64);
        fprintf(to->out, "%" PRIu64 "))", value->blob_offset);
    } else {
        print_elements(to, value, 0, &(size_t){0});
    }
    fputc(')', to->out);
}

static void print_bindings(const printer *to, mil_variable *const *variables, size_t count) {
    for (size_t i = 0; i < count; i++) {
        print_separator(to, i);
        if (variables[i]->name)
            fputs(variables[i]->name, to->out);
        else
            print_value(to, variables[i]->value);
    }
}

static void print_declarations(const printer *to, mil_variable *const *variables, size_t count) {
    for (size_t i = 0; i < count; i++) {
        print_separator(to, i);
        print_type(to, &variables[i]->type);
        fprintf(to->out, " %s", variables[i]->name);
    }
}

/* Returns how many there were. */
static size_t print_arguments(const printer *to, const mil_operation *operation, bool attributes) {
    size_t printed = 0;
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        if (argument->is_attribute != attributes)
            continue;
        print_separator(to, printed++);
        fprintf(to->out, "%s = %s", argument->name, argument->count > 1 ? "(" : "");
        print_bindings(to, argument->variables, argument->count);
        fputs(argument->count > 1 ? ")" : "", to->out);
    }
    return printed;
}

static void print_attributes(const printer *to, const mil_operation *operation) {
    if (operation->output_count == 0)
        return;
    const mil_variable *output = operation->outputs[0];
    fputc('[', to->out);
    print_separator(to, print_arguments(to, operation, true));
    fputs("name = ", to->out);
    print_string_value(to, "", output->name);
    if (output->value) {
        fputs(", val = ", to->out);
        print_value(to, output->value);
    }
    fputc(']', to->out);
}

static void print_inputs(const printer *to, const mil_block *block) {
    fputc('(', to->out);
    print_declarations(to, block->inputs, block->input_count);
    fputs(") ", to->out);
}

static void print_operation(printer *to, const mil_operation *operation) {
    fprintf(to->out, "%*s", to->indent, "");
    print_declarations(to, operation->outputs, operation->output_count);
    fprintf(to->out, "%s%s(", operation->output_count ? " = " : "", operation->name);
    print_arguments(to, operation, false);
    fputc(')', to->out);
    print_attributes(to, operation);
    to->indent += INDENT;
    for (size_t i = 0; i < operation->block_count; i++) {
        fprintf(to->out, "\n%*s", to->indent, "");
        if (operation->blocks[i]->input_count > 0)
            print_inputs(to, operation->blocks[i]);
        print_body(to, operation->blocks[i]);
    }
    to->indent -= INDENT;
    fputs(";\n", to->out);
}

static void print_body(printer *to, const mil_block *block) {
    fputs("{\n", to->out);
    to->indent += INDENT;
    for (size_t i = 0; i < block->operation_count; i++)
        print_operation(to, block->operations[i]);
    to->indent -= INDENT;
    fprintf(to->out, "%*s} -> (", to->indent, "");
    print_bindings(to, block->outputs, block->output_count);
    fputc(')', to->out);
}

void mil_print(const mil_program *program, FILE *out) {
    printer to = {out, strcmp(program->version, "1.0") == 0, INDENT};
    const char *string = to.scalars_are_tensors ? "tensor<string, []>" : "string";
    fprintf(out, "program(%s)\n[buildInfo = dict<%s, %s>(" BUILD_INFO ")]\n{\n", program->version,
            string, string);
    for (size_t i = 0; i < program->function_count; i++) {
        const mil_function *function = program->functions[i];
        fprintf(out, "%*sfunc %s<%s>", INDENT, "", function->name, function->opset);
        print_inputs(&to, &function->body);
        print_body(&to, &function->body);
        fputs(";\n", out);
    }
    fputs("}\n", out);
}
