#include "daemon/import/passes/cost.h"

#include <math.h>

/* A size that is not known is NaN, which then spreads to all that depends on it. */
static double size_at(const mil_variable *variable, ptrdiff_t axis) {
    if (!variable)
        return NAN;
    ptrdiff_t rank = (ptrdiff_t)variable->type.rank;
    axis += axis < 0 ? rank : 0;
    if (axis < 0 || axis >= rank || variable->type.shape[axis] == MIL_UNKNOWN)
        return NAN;
    return (double)variable->type.shape[axis];
}

static double count_of(const mil_variable *variable) {
    return variable && mil_type_is_fixed(&variable->type) ? (double)mil_type_count(&variable->type)
                                                          : NAN;
}

/* The elements under one index of the first axis. */
static double row_count(const mil_variable *variable) {
    return size_at(variable, 0) == 0 ? 0 : count_of(variable) / size_at(variable, 0);
}

static double matmul_depth(const mil_operation *operation) {
    const mil_variable *x = mil_operand(operation, "x");
    const mil_value *flag = mil_constant_operand(operation, "transpose_x");
    bool is_transposed = flag && mil_type_equal(&flag->type, &(mil_type){.dtype = MIL_BOOL}) &&
                         flag->data && mil_value_integer(flag, 0);
    return size_at(x, is_transposed && x && x->type.rank > 1 ? -2 : -1);
}

static double recurrent_weights(const mil_operation *operation) {
    static const char *const names[] = {"weight_ih", "weight_hh", "weight_ih_back",
                                        "weight_hh_back"};
    double count = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const mil_variable *weights = mil_operand(operation, names[i]);
        count += weights ? count_of(weights) : 0;
    }
    return count;
}

static double multiply_adds(const mil_operation *operation) {
    const mil_variable *x = mil_operand(operation, "x");
    const mil_variable *weight = mil_operand(operation, "weight");
    const mil_argument *values = mil_find_argument(operation, "values");
    double results = count_of(operation->outputs[0]);
    if (mil_operation_is(operation, "conv") || mil_operation_is(operation, "conv_quantized") ||
        mil_operation_is(operation, "linear"))
        return results * row_count(weight);
    if (mil_operation_is(operation, "conv_transpose"))
        return count_of(x) * row_count(weight);
    if (mil_operation_is(operation, "matmul"))
        return results * matmul_depth(operation);
    if (mil_operation_is(operation, "einsum") && values)
        return results * size_at(values->variables[0], -1);
    if (mil_operation_is(operation, "scaled_dot_product_attention"))
        return (count_of(mil_operand(operation, "query")) + results) *
               size_at(mil_operand(operation, "key"), -2);
    if (mil_operation_is(operation, "lstm") || mil_operation_is(operation, "gru") ||
        mil_operation_is(operation, "rnn"))
        return size_at(x, 0) * size_at(x, 1) * recurrent_weights(operation);
    return 0;
}

static double bytes_of(mil_variable *const *variables, size_t count) {
    double bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (variables[i]->type.kind == MIL_TENSOR)
            bytes += ceil(count_of(variables[i]) * mil_dtype_bits(variables[i]->type.dtype) / 8);
    }
    return bytes;
}

static bool add_operation(mil_operation *operation, void *context) {
    function_cost *cost = context;
    if (operation->output_count == 0 || mil_operation_is(operation, "const") ||
        mil_operation_is_constexpr(operation))
        return true;
    double bytes = bytes_of(operation->outputs, operation->output_count);
    for (size_t i = 0; i < operation->argument_count; i++)
        bytes += bytes_of(operation->arguments[i].variables, operation->arguments[i].count);
    cost->flops += 2 * multiply_adds(operation);
    if (bytes > cost->working_set_bytes) {
        cost->working_set_bytes = bytes;
        cost->largest = operation;
    }
    return !isnan(bytes) && !isnan(cost->flops);
}

function_cost cost_measure(const mil_function *function) {
    function_cost cost = {0};
    cost.is_known = mil_walk(&function->body, add_operation, &cost);
    return cost;
}

double cost_flops(const mil_operation *operation) {
    double flops = operation->output_count ? 2 * multiply_adds(operation) : 0;
    flops = isnan(flops) ? 0 : flops;
    for (size_t i = 0; i < operation->block_count; i++) {
        for (size_t j = 0; j < operation->blocks[i]->operation_count; j++)
            flops += cost_flops(operation->blocks[i]->operations[j]);
    }
    return flops;
}
