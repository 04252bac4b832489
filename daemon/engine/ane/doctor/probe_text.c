#include "daemon/engine/ane/doctor/probe_text.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/mil/build.h"
#include "daemon/mil/text/parse.h"
#include "daemon/mil/text/print.h"
#include "daemon/os/memory.h"

#define WEIGHT_PREFIX "fixed_"

typedef struct {
    mil_builder builder;
    probe_program *out;
} writer;

/* As probe_table.h says. But for whole numbers, none is zero or lies halfway between two of them.
 */
static float *make_values(const mil_variable *variable, char letter) {
    size_t count = mil_type_count(&variable->type);
    float *values = allocate_array(count, sizeof *values);
    trial_fill(values, count, (uint32_t)variable->index + 1);
    for (size_t i = 0; i < count; i++) {
        float unit = values[i] + 1.0F / 64;
        if (letter == 'n')
            values[i] *= 32;
        else if (letter == 'p')
            values[i] += 1.25F;
        else
            values[i] = letter == 'u' ? unit : 4 * unit;
    }
    return values;
}

static void declare_constant(writer *to, mil_variable *variable) {
    mil_operation *operation = mil_operation_new(&to->builder, "const", variable->position);
    mil_add_output(&to->builder, operation, variable);
    mil_append(&to->builder, &to->builder.function->body, operation);
}

static void add_weight(writer *to, mil_variable *input) {
    float *values = make_values(input, input->name[strlen(WEIGHT_PREFIX)]);
    input->value = arena_allocate(&to->builder.program->arena, 1, sizeof *input->value);
    *input->value = (mil_value){
        .type = input->type,
        .blob_path = TRIAL_WEIGHT_FILE,
        .blob_offset = trial_add_weights(&to->out->program, values, mil_type_count(&input->type)),
    };
    free(values);
    declare_constant(to, input);
}

static void add_port(writer *to, mil_variable *variable, bool is_output) {
    trial *program = &to->out->program;
    variant_tensor *tensor = &program->tensors[program->tensor_count];
    *tensor = (variant_tensor){.symbol = variable->name, .is_output = is_output};
    tensor->layout = (tensor_layout){.dtype = DTYPE_FLOAT16, .rank = variable->type.rank};
    for (size_t axis = 0; axis < variable->type.rank; axis++)
        tensor->layout.shape[axis] = variable->type.shape[axis];
    tensor_pack(&tensor->layout);
    program->values[program->tensor_count++] = make_values(variable, variable->name[0]);
    mil_arena *arena = &to->builder.program->arena;
    mil_block *body = &to->builder.function->body;
    if (is_output)
        ARENA_APPEND(arena, body->outputs, body->output_count, variable);
    else
        ARENA_APPEND(arena, body->inputs, body->input_count, variable);
}

/* Apple's parser has been seen to refuse values that are written inside a call. */
static void add_operation(writer *to, mil_operation *operation) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        mil_variable *operand = operation->arguments[i].variables[0];
        if (operand->name || operation->arguments[i].is_attribute)
            continue;
        operand->name = arena_format(&to->builder.program->arena, "constant_%u", operand->index);
        declare_constant(to, operand);
    }
    mil_append(&to->builder, &to->builder.function->body, operation);
    for (size_t i = 0; i < operation->output_count; i++) {
        if (operation->outputs[i]->name[0] == 'y')
            add_port(to, operation->outputs[i], true);
    }
}

static void rebuild(writer *to) {
    mil_block given = to->builder.function->body;
    to->builder.function->body = (mil_block){0};
    for (size_t i = 0; i < given.input_count; i++) {
        if (strncmp(given.inputs[i]->name, WEIGHT_PREFIX, strlen(WEIGHT_PREFIX)) == 0)
            add_weight(to, given.inputs[i]);
        else
            add_port(to, given.inputs[i], false);
    }
    for (size_t i = 0; i < given.operation_count; i++)
        add_operation(to, given.operations[i]);
}

static const char *first_lines(const char *target) {
    if (strstr(target, "macos13"))
        return "program(1.0) { func main<ios16>";
    return strstr(target, "macos14") ? "program(1.0) { func main<ios17>"
                                     : "program(1.3) { func main<ios18>";
}

bool probe_program_write(const probe *given, const char *target, probe_program *out,
                         error_info *error) {
    *out = (probe_program){.program = {.name = "probe", .tensors = out->tensors}};
    out->source =
        format_string("%s(%s) { %s } -> (y); }", first_lines(target), given->inputs, given->body);
    if (!mil_parse_text(out->source, strlen(out->source), 0, &out->parsed, error))
        return false;
    rebuild(&(writer){{out->parsed, out->parsed->functions[0]}, out});
    size_t size;
    FILE *text = require_memory(open_memstream(&out->text, &size));
    mil_print(out->parsed, text);
    fclose(text);
    out->program.text = require_memory(out->text);
    return true;
}

void probe_program_free(probe_program *written) {
    for (size_t i = 0; i < written->program.tensor_count; i++)
        free(written->program.values[i]);
    free(written->program.weight_file);
    mil_program_free(written->parsed);
    free(written->text);
    free(written->source);
}
