#include "daemon/import/target/tests.h"

#include <math.h>

#include "daemon/import/passes/operands.h"

enum {
    GARBLED_KERNEL_SIDE = 16,
    SUM_OVERFLOW = 32768
};

#define SMALLEST_NORMAL_HALF 0x1p-14

typedef bool type_test(const mil_type *type);

static bool any_varying(mil_variable *const *variables, size_t count, type_test *test) {
    for (size_t i = 0; i < count; i++) {
        if (!mil_is_constant(variables[i]) && test(&variables[i]->type))
            return true;
    }
    return false;
}

/* Whether a tensor that the op reads or writes, other than a constant, passes the test. */
static bool any_tensor(const mil_operation *operation, type_test *test) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        if (any_varying(operation->arguments[i].variables, operation->arguments[i].count, test))
            return true;
    }
    return any_varying(operation->outputs, operation->output_count, test);
}

static bool is_unknown(const mil_type *type) {
    return !mil_type_is_fixed(type);
}

static bool is_fp32(const mil_type *type) {
    return type->dtype == MIL_FP32 || type->dtype == MIL_FP64;
}

static bool is_bf16(const mil_type *type) {
    return type->dtype == MIL_BF16;
}

static bool is_integer(const mil_type *type) {
    return mil_dtype_is_integer(type->dtype);
}

static bool is_float(const mil_type *type) {
    return mil_dtype_is_float(type->dtype);
}

static bool is_short_integer(const mil_type *type) {
    return type->dtype == MIL_INT16 || type->dtype == MIL_UINT16;
}

static bool is_high_rank(const mil_type *type) {
    return type->rank > TARGET_MOST_RANK;
}

static bool is_empty(const mil_type *type) {
    return mil_type_count(type) == 0;
}

static bool is_scalar(const mil_type *type) {
    return type->rank == 0;
}

static bool is_long(const mil_type *type) {
    for (size_t axis = 0; axis < type->rank; axis++) {
        if (type->shape[axis] >
            (axis + 2 >= type->rank ? TARGET_LONGEST_SIDE : TARGET_MOST_CHANNELS))
            return true;
    }
    return false;
}

bool has_unknown_size(const target *chip, const mil_operation *operation) {
    return any_tensor(operation, is_unknown);
}

bool has_bf16(const target *chip, const mil_operation *operation) {
    return any_tensor(operation, is_bf16);
}

bool is_unavailable(const target *chip, const mil_operation *operation) {
    return target_verdict(chip, operation) == VERDICT_NO;
}

/* Of an op on integers alone, it is the integers that users should hear of. */
bool is_refused(const target *chip, const mil_operation *operation) {
    bool is_on_integers = operation->is_checked && !any_tensor(operation, is_float) &&
                          any_tensor(operation, is_integer);
    return !is_on_integers && is_unavailable(chip, operation);
}

bool is_unprobed(const target *chip, const mil_operation *operation) {
    return target_verdict(chip, operation) == VERDICT_UNKNOWN;
}

bool is_rough(const target *chip, const mil_operation *operation) {
    return target_verdict(chip, operation) == VERDICT_ROUGH;
}

bool is_unchecked(const target *chip, const mil_operation *operation) {
    return !operation->is_checked;
}

/* Of a cast from or to integers, it is the integers that users should hear of. */
bool computes_in_fp32(const target *chip, const mil_operation *operation) {
    return !operation_is_port_cast(operation) && touches_fp32(chip, operation) &&
           !(mil_operation_is(operation, "cast") && any_tensor(operation, is_integer));
}

/* Scale factors are float32 in every model, and decide only a shape. */
bool touches_fp32(const target *chip, const mil_operation *operation) {
    bool has_factors = mil_operand(operation, "scale_factor_width");
    for (size_t i = 0; !has_factors && i < operation->argument_count; i++) {
        if (is_fp32(&operation->arguments[i].variables[0]->type))
            return true;
    }
    return any_tensor(operation, is_fp32);
}

bool has_short_indices(const target *chip, const mil_operation *operation) {
    return any_tensor(operation, is_short_integer);
}

/* Bytes may pass from `quantize` or from a port to `dequantize`, and nowhere else. */
bool has_integers(const target *chip, const mil_operation *operation) {
    if (mil_operation_is(operation, "quantize"))
        return false;
    if (!mil_operation_is(operation, "dequantize"))
        return any_tensor(operation, is_integer);
    const mil_operation *maker = mil_operand(operation, "input")->producer;
    return maker && (!mil_operation_is(maker, "quantize") || target_objection(chip, maker));
}

bool reads_foreign_bools(const target *chip, const mil_operation *operation) {
    bool is_cast = mil_operation_is(operation, "cast");
    if (is_cast && operation->outputs[0]->type.dtype != MIL_FP16)
        return !operation_is_port_cast(operation);
    if (is_cast || mil_operation_is(operation, "select")) {
        const mil_variable *read = mil_operand(operation, is_cast ? "x" : "cond");
        return operation->outputs[0]->type.dtype == MIL_BOOL ||
               (read->type.dtype == MIL_BOOL ? !target_makes_bool(chip, read) : !is_cast);
    }
    const mil_argument *values = mil_find_argument(operation, "values");
    const mil_variable *x = values ? values->variables[0] : mil_operand(operation, "x");
    return x && x->type.dtype == MIL_BOOL;
}

bool has_high_rank(const target *chip, const mil_operation *operation) {
    bool is_product = operation_among(operation, " linear matmul ");
    return any_tensor(operation, is_high_rank) ||
           (is_product && operation->outputs[0]->type.rank > TARGET_MOST_PRODUCT_RANK);
}

bool has_empty_axis(const target *chip, const mil_operation *operation) {
    const mil_argument *values = mil_find_argument(operation, "values");
    for (size_t i = 0; values && i < values->count; i++) {
        if (is_empty(&values->variables[i]->type))
            return true;
    }
    return any_tensor(operation, is_empty);
}

bool has_long_axis(const target *chip, const mil_operation *operation) {
    return any_tensor(operation, is_long);
}

bool has_scalar(const target *chip, const mil_operation *operation) {
    return any_tensor(operation, is_scalar);
}

bool has_three_spatial_axes(const target *chip, const mil_operation *operation) {
    return operation->outputs[0]->type.rank > TARGET_MOST_PRODUCT_RANK;
}

bool has_batched_runtime_weights(const target *chip, const mil_operation *operation) {
    return !mil_is_constant(mil_operand(operation, "weight")) &&
           operation->outputs[0]->type.shape[0] > 1;
}

/* The weights of a convolution over one axis have no height. */
static int64_t kernel_height(const mil_variable *weight) {
    return weight->type.rank > 3 ? size_from_end(weight, 2) : 1;
}

bool has_square_kernel_of_16(const target *chip, const mil_operation *operation) {
    const mil_variable *weight = mil_operand(operation, "weight");
    return size_from_end(weight, 1) == GARBLED_KERNEL_SIDE &&
           kernel_height(weight) == GARBLED_KERNEL_SIDE;
}

bool has_wide_kernel(const target *chip, const mil_operation *operation) {
    const mil_variable *weight = mil_operand(operation, "weight");
    return size_from_end(weight, 1) > target_most_taps(chip, true) ||
           kernel_height(weight) > target_most_taps(chip, false);
}

bool has_wide_dilation(const target *chip, const mil_operation *operation) {
    return operand_integer(operation, "dilations", 0) > TARGET_MOST_DILATION ||
           operand_integer(operation, "dilations", 1) > TARGET_MOST_DILATION;
}

bool has_wide_window(const target *chip, const mil_operation *operation) {
    return operand_integer(operation, "kernel_sizes", 0) > TARGET_TALLEST_WINDOW ||
           operand_integer(operation, "kernel_sizes", 1) > TARGET_TALLEST_WINDOW;
}

/* The sides of a matrix product are those of its tensors, and so are checked with them. */
bool is_large_product(const target *chip, const mil_operation *operation) {
    bool is_transposed = mil_operation_is(operation, "conv_transpose");
    const int64_t *shape = mil_operand(operation, "weight")->type.shape;
    return shape[is_transposed] > TARGET_MOST_CONV_OUTPUTS ||
           shape[!is_transposed] > TARGET_MOST_CONV_INPUTS;
}

bool has_untransposed_weights(const target *chip, const mil_operation *operation) {
    const mil_variable *y = mil_operand(operation, "y");
    return mil_is_constant(y) &&
           (y->type.rank < 2 || !operand_integer(operation, "transpose_y", 0));
}

bool has_mask(const target *chip, const mil_operation *operation) {
    return mil_operand(operation, "attn_mask");
}

bool slices_backwards(const target *chip, const mil_operation *operation) {
    for (size_t axis = 0; axis < mil_operand(operation, "x")->type.rank; axis++) {
        if (operand_range(operation, axis).stride < 0)
            return true;
    }
    return false;
}

bool slices_last_axis(const target *chip, const mil_operation *operation) {
    size_t rank = mil_operand(operation, "x")->type.rank;
    if (!target_spoils_slices(chip) || rank == 0)
        return false;
    if (mil_operation_is(operation, "split"))
        return operand_axis(operation) == rank - 1 && operation->output_count > 1;
    if (mil_operation_is(operation, "crop"))
        return operand_integer(operation, "crop_width", 0) != 0;
    return operand_range(operation, rank - 1).start != 0;
}

bool has_long_softmax(const target *chip, const mil_operation *operation) {
    const mil_variable *key = mil_operand(operation, "key");
    return (key ? size_from_end(key, 2)
                : operation->outputs[0]->type.shape[operand_axis(operation)]) >
           TARGET_LONGEST_SOFTMAX;
}

bool may_saturate_softplus(const target *chip, const mil_operation *operation) {
    const mil_operation *before = mil_operand(operation, "x")->producer;
    return mil_operand(operation, "beta") || !before || !mil_operation_is(before, "minimum") ||
           !mil_operand(before, "y") || mil_operand(before, "y")->type.rank > 0 ||
           operand_number(before, "y", 0, INFINITY) > TARGET_MOST_SOFTPLUS;
}

static const mil_variable *quantised_data(const mil_operation *operation) {
    const mil_variable *data = mil_operand(operation, "quantized_data");
    return data ? data : mil_operand(operation, "data");
}

bool has_odd_integer_weights(const target *chip, const mil_operation *operation) {
    return quantised_data(operation)->type.dtype != MIL_INT8;
}

/* Whether the tensor has more than one element under an index of its first axis. */
static bool varies_within_rows(const mil_type *type) {
    return type->rank > 1 && (int64_t)mil_type_count(type) > type->shape[0];
}

bool has_scales_in_blocks(const target *chip, const mil_operation *operation) {
    const mil_type *scale = &mil_operand(operation, "scale")->type;
    if (mil_operation_is(operation, "constexpr_affine_dequantize"))
        return operand_axis(operation) != 0 &&
               (mil_type_count(scale) > 1 ||
                size_from_end(mil_operand(operation, "zero_point"), 1) > 1);
    return scale->rank == 0 || varies_within_rows(scale) ||
           (scale->shape[0] != 1 && scale->shape[0] != operation->outputs[0]->type.shape[0]);
}

/* What passed is one table of numbers for the whole tensor, and indices that are not of 3 bits. */
bool has_odd_weight_form(const target *chip, const mil_operation *operation) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_variable *variable = operation->arguments[i].variables[0];
        if (variable->is_derived || variable->type.dtype == MIL_UINT3)
            return true;
    }
    const mil_variable *table = mil_operand(operation, "lut");
    const mil_variable *offset = mil_operand(operation, "offset");
    offset = offset ? offset : mil_operand(operation, "zero_point");
    const mil_variable *data = quantised_data(operation);
    bool is_small =
        !data || (mil_dtype_is_integer(data->type.dtype) && mil_dtype_bits(data->type.dtype) <= 8);
    return operation->outputs[0]->type.dtype != MIL_FP16 || !is_small ||
           (offset && data && offset->type.dtype != data->type.dtype) ||
           (table && table->type.rank > 1 &&
            (int64_t)mil_type_count(&table->type) != size_from_end(table, 2));
}

bool has_long_sum(const target *chip, const mil_operation *operation) {
    const mil_type *weight = &mil_operand(operation, "weight")->type;
    return weight->shape[0] > 0 &&
           mil_type_count(weight) / (size_t)weight->shape[0] >= SUM_OVERFLOW;
}

static bool is_subnormal_scalar(const mil_operation *operation, const char *name) {
    double magnitude = fabs(operand_number(operation, name, 0, 0));
    return mil_type_count(&mil_operand(operation, name)->type) == 1 && magnitude > 0 &&
           magnitude < SMALLEST_NORMAL_HALF;
}

bool has_subnormal_factor(const target *chip, const mil_operation *operation) {
    return is_subnormal_scalar(operation, "x") || is_subnormal_scalar(operation, "y");
}
