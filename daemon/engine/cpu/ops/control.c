/* Branches, loops and lists. A list is a tensor whose first axis runs over its items, and each
 * write makes a new one. It grows only where the index is constant. */
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"

const cpu_tensor *op_variable_from(op_context *op, const cpu_tensor *x) {
    const cpu_tensor *variable = op_variable(op, x->dtype, &x->shape);
    op_assign(op, variable, x);
    return variable;
}

static const cpu_tensor *const *run_block(op_context *op, size_t block,
                                          const cpu_tensor *const *inputs, size_t input_count,
                                          size_t output_count) {
    size_t given = 0;
    const cpu_tensor *const *outputs = op_block(op, block, inputs, input_count, &given);
    if (given != output_count)
        op_invalid(op, "block %zu has %zu outputs, but needs %zu", block + 1, given, output_count);
    return outputs;
}

static const cpu_tensor **variables_from(op_context *op, const cpu_tensor *const *values,
                                         size_t count) {
    const cpu_tensor **variables = op_allocate(op, count, sizeof *variables);
    for (size_t i = 0; i < count; i++)
        variables[i] = op_variable_from(op, values[i]);
    return variables;
}

/* All are copied first, since a value may be another of the variables. */
static void assign_all(op_context *op, const cpu_tensor *const *variables,
                       const cpu_tensor *const *values, size_t count) {
    const cpu_tensor **copies = op_allocate(op, count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = op_apply(op, MAP_MOVE, values[i], NULL);
    for (size_t i = 0; i < count; i++)
        op_assign(op, variables[i], copies[i]);
}

static void plan_cond(op_context *op) {
    size_t count = op_operation(op)->output_count;
    op_label *otherwise = op_new_label(op);
    op_label *end = op_new_label(op);
    op_jump_unless(op, op_input(op, "pred"), otherwise);
    const cpu_tensor **results = variables_from(op, run_block(op, 0, NULL, 0, count), count);
    op_jump_unless(op, NULL, end);
    op_place_label(op, otherwise);
    assign_all(op, results, run_block(op, 1, NULL, 0, count), count);
    op_place_label(op, end);
    for (size_t i = 0; i < count; i++)
        op_result(op, results[i]);
}

static void plan_while_loop(op_context *op) {
    size_t count = 0;
    const cpu_tensor *const *firsts = op_inputs(op, "loop_vars", &count);
    const cpu_tensor **variables = variables_from(op, firsts, count);
    op_label *top = op_new_label(op);
    op_label *end = op_new_label(op);
    op_place_label(op, top);
    op_jump_unless(op, run_block(op, 0, variables, count, 1)[0], end);
    assign_all(op, variables, run_block(op, 1, variables, count, count), count);
    op_jump_unless(op, NULL, top);
    op_place_label(op, end);
    for (size_t i = 0; i < count; i++)
        op_result(op, variables[i]);
}

/* A size that has only a name is a batch size in practice, and is taken for 1 until a write. */
static void append_item_dims(op_context *op, cpu_shape *shape) {
    const mil_argument *argument = mil_find_argument(op_operation(op), "elem_shape");
    for (size_t i = 0; argument && i < argument->count; i++) {
        const cpu_tensor *sizes = op_tensor_of(op, argument->variables[i]);
        if (tensor_is_float(sizes))
            op_invalid(op, "`elem_shape` must hold integers or names");
        const cpu_word *words =
            sizes->dtype == MIL_STRING ? NULL : op_constant(op, "elem_shape", sizes);
        for (size_t j = 0; j < sizes->count; j++)
            op_append_dim(op, shape, words ? words[j].integer : 1);
    }
}

static void plan_make_list(op_context *op) {
    const char *name = op_string(op, "dtype");
    mil_dtype dtype = MIL_FP32;
    if (!mil_dtype_from_name(name, strlen(name), &dtype) || dtype == MIL_STRING)
        op_unsupported(op, "its items are of type \"%s\"", name);
    cpu_shape shape = {0};
    op_append_dim(op, &shape, op_integer(op, "init_length"));
    append_item_dims(op, &shape);
    op_result(op, op_zeros(op, dtype, &shape));
}

static const cpu_tensor *list(op_context *op) {
    const cpu_tensor *items = op_input(op, "ls");
    if (mil_operand(op_operation(op), "ls")->type.kind != MIL_LIST || items->shape.rank == 0)
        op_invalid(op, "`ls` must be a list");
    return items;
}

/* The op's `indices`, or its one `index` as a scalar. */
static const cpu_tensor *list_indices(op_context *op) {
    const char *name = op_detail(op);
    const cpu_tensor *indices = op_indices(op, name);
    return strcmp(name, "index") == 0 ? op_shaped(op, indices, (cpu_shape){0}) : indices;
}

static void plan_list_length(op_context *op) {
    op_result(op, op_scalar(op, MIL_INT32, (double)list(op)->shape.dims[0]));
}

static void plan_list_read(op_context *op) {
    const cpu_tensor *items = list(op);
    const cpu_tensor *places =
        op_resolve(op, list_indices(op), items->shape.dims[0], "the index is outside the list");
    op_result(op, op_gather(op, items, places, 0));
}

static const cpu_tensor *grow(op_context *op, const cpu_tensor *items, const cpu_tensor *indices) {
    const cpu_word *words = op_constant(op, op_detail(op), indices);
    int64_t length = (int64_t)items->shape.dims[0];
    for (size_t i = 0; i < indices->count; i++)
        length = words[i].integer < length ? length : (int64_t)words[i].integer + 1;
    size_t amounts[2 * CPU_MAX_RANK] = {0, (size_t)length - items->shape.dims[0]};
    return op_pad(op, items, amounts, op_scalar(op, items->dtype, 0));
}

/* The list to write items of that shape into. A new one takes its open sizes from them. */
static const cpu_tensor *list_for(op_context *op, const cpu_tensor *value, size_t index_rank) {
    const cpu_tensor *items = list(op);
    const mil_variable *variable = mil_operand(op_operation(op), "ls");
    cpu_shape shape = {1, {items->shape.dims[0]}};
    op_append_dims(op, &shape, &value->shape, index_rank, value->shape.rank);
    if (shape_equal(&shape, &items->shape) || mil_type_is_fixed(&variable->type))
        return items;
    if (!variable->producer || !mil_operation_is(variable->producer, "make_list"))
        op_unsupported(op, "the shape of the list's items changes, or is first known in a loop");
    return op_zeros(op, items->dtype, &shape);
}

static void plan_list_write(op_context *op) {
    const cpu_tensor *indices = list_indices(op);
    const cpu_tensor *value = op_input_as(op, "value", list(op));
    const cpu_tensor *items = list_for(op, value, indices->shape.rank);
    if (tensor_is_constant(indices))
        items = grow(op, items, indices);
    const cpu_tensor *places =
        op_resolve(op, indices, items->shape.dims[0],
                   "the index is outside the list, and the cpu engine grows lists only at constant "
                   "indices; raise `init_length`");
    op_result(op, op_scatter(op, items, places, value, 0, MAP_NONE));
}

const op_row control_ops[] = {
    {"cond", plan_cond, .only_moves = true},
    {"while_loop", plan_while_loop, .only_moves = true},
    {"make_list", plan_make_list, .only_moves = true},
    {"list_length", plan_list_length},
    {"list_read", plan_list_read, .only_moves = true, .detail = "index"},
    {"list_gather", plan_list_read, .only_moves = true, .detail = "indices"},
    {"list_write", plan_list_write, .only_moves = true, .detail = "index"},
    {"list_scatter", plan_list_write, .only_moves = true, .detail = "indices"},
    {0},
};
