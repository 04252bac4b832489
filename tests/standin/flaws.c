#include "tests/standin/flaws.h"

#include <math.h>

#include "daemon/mil/build.h"
#include "tests/standin/operands.h"
#include "tests/standin/state.h"
#include "tests/standin/target.h"

#define LARGEST_HALF 65504.0
#define LARGEST_SUM 32752.0
#define LARGEST_SLICED 4094.0
#define LARGEST_SOFTPLUS 10.4

enum {
    LONG_SOFTMAX = 15744
};

typedef struct {
    mil_builder builder;
    const controls *given;
    const machine *target;
    mil_block *block; /* New ops go at its end. */
} editor;

typedef struct {
    const char *name;
    mil_variable *variable;
} operand;

static const char *fresh_name(editor *edit) {
    return arena_format(&edit->builder.program->arena, "flaw_%zu_",
                        edit->builder.function->variable_count++);
}

static mil_variable *number(editor *edit, double amount) {
    void *data;
    mil_value *value = mil_tensor_new(edit->builder.program, &(mil_type){.dtype = MIL_FP16}, &data);
    mil_element_set_number(MIL_FP16, data, 0, amount);
    return mil_inline_new(&edit->builder, value);
}

/* The result has the shape of the first operand. The list ends with one that has no name. */
static mil_variable *append(editor *edit, const char *name, mil_dtype dtype,
                            const operand *operands) {
    mil_builder *builder = &edit->builder;
    mil_operation *operation = mil_operation_new(builder, name, (mil_position){0});
    for (const operand *next = operands; next->name; next++)
        mil_bind(builder, mil_add_argument(builder, operation, next->name), next->variable);
    mil_type type = operands[0].variable->type;
    type.dtype = dtype;
    mil_add_output(builder, operation, mil_variable_new(builder, fresh_name(edit), &type));
    mil_append(builder, edit->block, operation);
    return operation->outputs[0];
}

static mil_variable *unary(editor *edit, const char *name, mil_variable *x) {
    return append(edit, name, x->type.dtype, (operand[]){{"x", x}, {0}});
}

static mil_variable *with_number(editor *edit, const char *name, mil_variable *x, double y) {
    return append(edit, name, MIL_FP16, (operand[]){{"x", x}, {"y", number(edit, y)}, {0}});
}

static mil_variable *cast(editor *edit, mil_variable *x, mil_dtype dtype) {
    mil_program *program = edit->builder.program;
    const char **text = arena_allocate(&program->arena, 1, sizeof *text);
    *text = mil_dtype_name(dtype);
    mil_value *value = arena_allocate(&program->arena, 1, sizeof *value);
    *value = (mil_value){.type.dtype = MIL_STRING, .data = text};
    mil_variable *name = mil_inline_new(&edit->builder, value);
    return append(edit, "cast", dtype, (operand[]){{"x", x}, {"dtype", name}, {0}});
}

/* `wrong` where `tested` is above the limit, and elsewhere `right`. */
static mil_variable *past_limit(editor *edit, mil_variable *tested, double limit,
                                mil_variable *wrong, mil_variable *right) {
    mil_variable *is_past = append(edit, "greater", MIL_BOOL,
                                   (operand[]){{"x", tested}, {"y", number(edit, limit)}, {0}});
    return append(edit, "select", MIL_FP16,
                  (operand[]){{"cond", is_past}, {"a", wrong}, {"b", right}, {0}});
}

static mil_variable *overflow_past(editor *edit, mil_variable *result, double limit) {
    mil_variable *infinite = with_number(edit, "mul", result, LARGEST_HALF);
    return past_limit(edit, unary(edit, "abs", result), limit, infinite, result);
}

/* Finite, and positive where it was, so that the ops after it make no NaN of it. */
static mil_variable *garble(editor *edit, mil_variable *result) {
    mil_dtype dtype = result->type.dtype;
    if (dtype == MIL_BOOL)
        return unary(edit, "logical_not", result);
    if (dtype == MIL_FP16)
        return with_number(edit, "add", with_number(edit, "mul", result, 0.5), 0.7);
    return cast(edit, with_number(edit, "add", cast(edit, result, MIL_FP16), 1), dtype);
}

static bool holds_uint8(const mil_operation *operation, const char *name) {
    const mil_variable *weights = mil_operand(operation, name);
    return mil_operation_is_constexpr(operation) && weights && weights->type.dtype == MIL_UINT8;
}

/* Of the first three ops, only forms that give wrong numbers are ever admitted. */
static bool gives_garbage(const editor *edit, const mil_operation *operation) {
    return is_listed("gather,reduce_argmax,reduce_argmin", operation->name) ||
           has_square_16_kernel(operation) || holds_uint8(operation, "quantized_data") ||
           holds_uint8(operation, "data") ||
           control_has(edit->given, CONTROL_WRONG_OP, operation->name);
}

static bool is_long_softmax(const mil_operation *operation) {
    const mil_variable *result = operation->outputs[0];
    return mil_operation_is(operation, "softmax") &&
           result->type.shape[operand_axis(operation, result, -1)] >= LONG_SOFTMAX;
}

static bool slices_last_axis_at_offset(const mil_operation *operation) {
    if (!is_listed("slice_by_index,slice_by_size", operation->name))
        return false;
    const mil_variable *whole = mil_operand(operation, "x");
    size_t last = whole->type.rank - 1;
    int64_t begin = operand_integer(operation, "begin", last, 0);
    return begin != 0 && begin > -size_from_last(whole, 0) &&
           !operand_integer(operation, "begin_mask", last, false);
}

/* Returns what stands in for one result of the op, which may be that result. */
static mil_variable *distort(editor *edit, mil_operation *operation, mil_variable *result) {
    if (gives_garbage(edit, operation)) {
        state_note("garbled %s on line %u", operation->name, operation->position.line);
        return garble(edit, result);
    }
    if (mil_operation_is(operation, "atan"))
        return with_number(edit, "mul", result, 1.025);
    if (mil_operation_is(operation, "floor_div") && edit->target->macos >= 27) {
        operation->name = "real_div";
        return unary(edit, "floor", with_number(edit, "mul", result, 0.999));
    }
    if (is_long_softmax(operation)) /* As if each of two tiles summed to 1. */
        return with_number(edit, "mul", result, 2);
    if (is_listed("softplus,softplus_parametric", operation->name))
        return past_limit(edit, mil_operand(operation, "x"), LARGEST_SOFTPLUS, number(edit, 0),
                          result);
    if (edit->target->chip <= 2 && slices_last_axis_at_offset(operation))
        return overflow_past(edit, result, LARGEST_SLICED);
    if (!is_listed("conv,linear,matmul", operation->name))
        return result;
    if (edit->target->chip <= 2)
        return overflow_past(edit, result, LARGEST_SUM);
    return past_limit(edit, unary(edit, "abs", result), LARGEST_SUM, number(edit, 0), result);
}

/* The program is only printed from here on, and text binds by name. So those who read `result` read
 * the replacement if that is the one that is declared under its name. */
static void distort_result(editor *edit, mil_operation *operation, size_t index) {
    mil_variable *result = operation->outputs[index];
    mil_variable *right = mil_variable_new(&edit->builder, fresh_name(edit), &result->type);
    mil_variable *wrong = distort(edit, operation, right);
    if (wrong == right)
        return;
    operation->outputs[index] = right;
    wrong->name = result->name;
}

static void ignore_constant_mask(mil_operation *operation) {
    mil_argument *mask = mil_find_argument(operation, "attn_mask");
    if (!mask || !is_constant(mask->variables[0]))
        return;
    state_note("ignored the mask on line %u", operation->position.line);
    *mask = operation->arguments[--operation->argument_count];
}

static void distort_block(editor *edit, mil_block *block) {
    mil_block before = *block;
    block->operations = NULL;
    block->operation_count = 0;
    for (size_t i = 0; i < before.operation_count; i++) {
        mil_operation *operation = before.operations[i];
        for (size_t k = 0; k < operation->block_count; k++)
            distort_block(edit, operation->blocks[k]);
        edit->block = block;
        mil_append(&edit->builder, block, operation);
        ignore_constant_mask(operation);
        for (size_t k = 0; !mil_operation_is(operation, "const") && k < operation->output_count;
             k++)
            distort_result(edit, operation, k);
    }
}

static bool does_not_read(mil_operation *operation, void *variable) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        for (size_t k = 0; k < operation->arguments[i].count; k++) {
            if (operation->arguments[i].variables[k] == variable)
                return false;
        }
    }
    return true;
}

/* The ops that read such an output get its numbers, and its port gets NaN. */
static void spoil_shared_outputs(editor *edit, mil_block *body) {
    edit->block = body;
    for (size_t i = 0; i < body->output_count; i++) {
        mil_variable *output = body->outputs[i];
        if (!output->producer || output->type.dtype != MIL_FP16 ||
            mil_walk(body, does_not_read, output))
            continue;
        state_note("spoilt the output %s, which other ops read", output->name);
        const char *name = output->name;
        output->name = fresh_name(edit);
        body->outputs[i] = with_number(edit, "sub", output, NAN);
        body->outputs[i]->name = name;
    }
}

void flaws_add(mil_program *program, const controls *given) {
    for (size_t i = 0; i < program->function_count; i++) {
        mil_function *function = program->functions[i];
        editor edit = {{program, function}, given, target_machine(given), NULL};
        spoil_shared_outputs(&edit, &function->body);
        distort_block(&edit, &function->body);
    }
}
