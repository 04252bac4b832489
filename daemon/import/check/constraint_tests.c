/* When each of the constraints applies. Ops that the cpu engine refuses have not been checked, so
 * no test trusts an op's arguments to be there or to have the right types. */
#include <math.h>
#include <string.h>

#include "daemon/import/check/constraints.h"

enum {
    HIGHEST_RANK = 5,
    LONGEST_ROW = 16384,
    MOST_CHANNELS = 65536,
    WIDEST_KERNEL = 15,
    WIDEST_KERNEL_ON_M1 = 13,
    MOST_BLOBS = 16,
    SUM_OVERFLOW = 32768,
    SOFTMAX_SEEN_WRONG = 15744,
    ROW_ALIGNMENT = 64,
    OPSET_OF_NEW_DIALECT = 18
};

#define SMALLEST_NORMAL_HALF 0x1p-14

static bool is_constant(const mil_variable *variable) {
    return variable->value ||
           (variable->producer && mil_operation_is_constexpr(variable->producer));
}

/* `axis` counts from the end. 0 if there is no such axis. */
static int64_t size_from_end(const mil_variable *variable, size_t axis) {
    bool exists = variable && variable->type.rank >= axis;
    return exists ? variable->type.shape[variable->type.rank - axis] : 0;
}

/* The last element of a constant numeric operand, or `otherwise`. */
static double last_number(const mil_operation *operation, const char *name, double otherwise) {
    const mil_value *value = mil_constant_operand(operation, name);
    if (!value || !value->data || value->type.dtype == MIL_STRING ||
        mil_type_count(&value->type) == 0)
        return otherwise;
    return mil_value_number(value, mil_type_count(&value->type) - 1);
}

/* Whether a tensor that the op computes, or a port that it reads, passes the test. */
static bool any_tensor(const mil_operation *operation, bool (*test)(const mil_type *type)) {
    for (size_t i = 0; i < operation->output_count; i++) {
        if (!is_constant(operation->outputs[i]) && test(&operation->outputs[i]->type))
            return true;
    }
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_variable *variable = operation->arguments[i].variables[0];
        if (!variable->producer && !variable->value && test(&variable->type))
            return true;
    }
    return false;
}

static bool is_unknown(const mil_type *type) {
    return !mil_type_is_fixed(type) || (type->kind == MIL_LIST && type->length == MIL_UNKNOWN);
}

static bool is_fp32(const mil_type *type) {
    return type->dtype == MIL_FP32;
}

static bool is_bf16(const mil_type *type) {
    return type->dtype == MIL_BF16;
}

static bool is_high_rank(const mil_type *type) {
    return type->rank > HIGHEST_RANK;
}

static bool is_empty(const mil_type *type) {
    return mil_type_is_fixed(type) && mil_type_count(type) == 0;
}

static bool is_long(const mil_type *type) {
    for (size_t axis = 0; axis < type->rank; axis++) {
        if (type->shape[axis] > (axis + 2 >= type->rank ? LONGEST_ROW : MOST_CHANNELS))
            return true;
    }
    return false;
}

bool has_unknown_size(const mil_operation *operation) {
    return any_tensor(operation, is_unknown);
}

bool computes_in_fp32(const mil_operation *operation) {
    return !mil_operation_is(operation, "cast") && any_tensor(operation, is_fp32);
}

bool has_bf16(const mil_operation *operation) {
    return any_tensor(operation, is_bf16);
}

bool has_high_rank(const mil_operation *operation) {
    return any_tensor(operation, is_high_rank);
}

bool has_empty_axis(const mil_operation *operation) {
    return any_tensor(operation, is_empty);
}

bool has_long_axis(const mil_operation *operation) {
    return any_tensor(operation, is_long);
}

bool has_three_spatial_axes(const mil_operation *operation) {
    const mil_variable *weight = mil_operand(operation, "weight");
    return weight && weight->type.rank == 5;
}

bool has_wide_kernel(const mil_operation *operation) {
    return size_from_end(mil_operand(operation, "weight"), 1) > WIDEST_KERNEL;
}

bool has_kernel_too_wide_for_m1(const mil_operation *operation) {
    int64_t width = size_from_end(mil_operand(operation, "weight"), 1);
    return width > WIDEST_KERNEL_ON_M1 && width <= WIDEST_KERNEL;
}

bool has_batched_runtime_weights(const mil_operation *operation) {
    const mil_variable *x = mil_operand(operation, "x");
    const mil_variable *weight = mil_operand(operation, "weight");
    return x && weight && !is_constant(weight) && x->type.rank > 0 && x->type.shape[0] > 1;
}

bool has_bias(const mil_operation *operation) {
    return mil_operand(operation, "bias");
}

bool has_mask(const mil_operation *operation) {
    return mil_operand(operation, "attn_mask");
}

bool has_long_sum(const mil_operation *operation) {
    const mil_variable *weight = mil_operand(operation, "weight");
    if (!weight)
        return size_from_end(mil_operand(operation, "x"),
                             last_number(operation, "transpose_x", 0) ? 2 : 1) >= SUM_OVERFLOW;
    const mil_type *type = &weight->type;
    return mil_type_is_fixed(type) && type->rank > 0 && type->shape[0] > 0 &&
           mil_type_count(type) / (size_t)type->shape[0] >= SUM_OVERFLOW;
}

static bool is_subnormal_scalar(const mil_operation *operation, const char *name) {
    const mil_value *value = mil_constant_operand(operation, name);
    double magnitude = fabs(last_number(operation, name, 0));
    return value && mil_type_count(&value->type) == 1 && magnitude > 0 &&
           magnitude < SMALLEST_NORMAL_HALF;
}

bool has_subnormal_factor(const mil_operation *operation) {
    return is_subnormal_scalar(operation, "x") || is_subnormal_scalar(operation, "y");
}

bool slices_last_axis(const mil_operation *operation) {
    const mil_variable *x = mil_operand(operation, "x");
    return x && mil_dtype_is_float(x->type.dtype) && last_number(operation, "begin", 0) != 0 &&
           last_number(operation, "begin_mask", 0) == 0;
}

bool has_long_softmax(const mil_operation *operation) {
    const mil_variable *x = mil_operand(operation, "x");
    double axis = last_number(operation, "axis", -1);
    double from_end = axis < 0 || !x ? -axis : (double)x->type.rank - axis;
    return from_end >= 1 && from_end <= MIL_MAX_RANK &&
           size_from_end(x, (size_t)from_end) >= SOFTMAX_SEEN_WRONG;
}

bool has_unsigned_or_4_bit_weights(const mil_operation *operation) {
    const mil_variable *data = mil_operand(operation, "quantized_data");
    data = data ? data : mil_operand(operation, "data");
    return data && (data->type.dtype == MIL_UINT8 || mil_dtype_bits(data->type.dtype) == 4);
}

size_t constraint_count_blobs(const mil_operation *operation) {
    const mil_value *own = operation->output_count ? operation->outputs[0]->value : NULL;
    size_t count = own && own->blob_path;
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_variable *variable = operation->arguments[i].variables[0];
        count += !variable->name && variable->value->blob_path;
    }
    return count;
}

bool passes_most_blobs(const mil_operation *operation, const constraint_site *site) {
    return site->blob_count <= MOST_BLOBS &&
           site->blob_count + constraint_count_blobs(operation) > MOST_BLOBS;
}

bool is_only_output(const mil_operation *operation, const constraint_site *site) {
    const mil_block *body = &site->function->body;
    return body->output_count == 1 && body->outputs[0]->producer == operation;
}

bool has_output_that_is_read(const mil_operation *operation, const constraint_site *site) {
    for (size_t i = 0; i < operation->output_count; i++) {
        size_t index = operation->outputs[i]->index;
        if (site->is_output[index] && site->is_read[index])
            return true;
    }
    return false;
}

static bool is_elementwise(mil_operation *operation, void *unused) {
    (void)unused;
    return mil_operation_is_constexpr(operation) ||
           constraint_names_hold(
               " abs add cast clip const exp gelu identity leaky_relu log maximum "
               "minimum mul pow real_div relu rsqrt sigmoid silu sqrt square sub "
               "tanh ",
               operation->name);
}

bool is_purely_elementwise(const constraint_site *site) {
    return mil_walk(&site->function->body, is_elementwise, NULL);
}

bool has_new_dialect(const constraint_site *site) {
    return strcmp(site->program->version, "1.0") != 0 &&
           site->function->opset_version >= OPSET_OF_NEW_DIALECT;
}

static bool any_port(const mil_block *body, bool (*test)(const mil_type *type)) {
    for (size_t i = 0; i < body->input_count + body->output_count; i++) {
        const mil_variable *port =
            i < body->input_count ? body->inputs[i] : body->outputs[i - body->input_count];
        if (test(&port->type))
            return true;
    }
    return false;
}

/* A tensor of one row is the same padded or not. */
static bool has_padded_rows(const mil_type *type) {
    if (type->rank == 0 || !mil_type_is_fixed(type))
        return false;
    size_t width = (size_t)type->shape[type->rank - 1];
    return mil_type_count(type) > width && width * mil_dtype_bits(type->dtype) / 8 % ROW_ALIGNMENT;
}

bool has_unaligned_port(const constraint_site *site) {
    return any_port(&site->function->body, has_padded_rows);
}

bool has_fp32_port(const constraint_site *site) {
    return any_port(&site->function->body, is_fp32);
}
