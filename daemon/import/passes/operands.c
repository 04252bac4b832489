#include "daemon/import/passes/operands.h"

#include <math.h>
#include <string.h>
#include <strings.h>

const mil_argument *pieces_along(const mil_variable *variable, size_t axis) {
    const mil_operation *maker = variable->producer;
    if (!maker || variable->value || !maker->is_checked || !mil_operation_is(maker, "concat"))
        return NULL;
    const mil_value *along = mil_constant_operand(maker, "axis");
    const mil_value *interleaves = mil_constant_operand(maker, "interleave");
    if (!along || !along->data || !interleaves || !interleaves->data ||
        mil_value_integer(interleaves, 0))
        return NULL;
    int64_t found = mil_value_integer(along, 0);
    found += found < 0 ? (int64_t)variable->type.rank : 0;
    return found == (int64_t)axis ? mil_find_argument(maker, "values") : NULL;
}

mil_variable *piece_holding(mil_variable *vector, size_t *index) {
    const mil_argument *pieces = pieces_along(vector, 0);
    for (size_t i = 0; pieces && i < pieces->count; i++) {
        vector = pieces->variables[i];
        if (*index < mil_type_count(&vector->type))
            break;
        *index -= mil_type_count(&vector->type);
    }
    return vector;
}

static double element_of(mil_variable *variable, size_t index, double otherwise) {
    const mil_value *value = piece_holding(variable, &index)->value;
    bool is_known = value && value->data && value->type.dtype != MIL_STRING &&
                    index < mil_type_count(&value->type);
    return is_known ? mil_value_number(value, index) : otherwise;
}

double operand_number(const mil_operation *operation, const char *name, size_t index,
                      double otherwise) {
    mil_variable *variable = mil_operand(operation, name);
    return variable ? element_of(variable, index, otherwise) : otherwise;
}

int64_t operand_integer(const mil_operation *operation, const char *name, size_t index) {
    return (int64_t)fmax(INT32_MIN, fmin(operand_number(operation, name, index, 0), INT32_MAX));
}

bool operand_is(const mil_operation *operation, const char *name, const char *text) {
    const char *found = mil_value_string(mil_constant_operand(operation, name));
    return found && strcasecmp(found, text) == 0;
}

size_t operand_axis(const mil_operation *operation) {
    const mil_variable *x = mil_operand(operation, "x");
    int64_t axis = operand_integer(operation, "axis", 0);
    return (size_t)(axis < 0 ? axis + (int64_t)(x ? x : operation->outputs[0])->type.rank : axis);
}

int64_t size_from_end(const mil_variable *variable, size_t distance) {
    bool exists = variable && variable->type.rank >= distance;
    return exists ? variable->type.shape[variable->type.rank - distance] : 1;
}

bool operation_among(const mil_operation *operation, const char *names) {
    size_t length = strlen(operation->name);
    for (const char *at = names + 1; length && (at = strstr(at, operation->name)); at++) {
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t stride) {
    int64_t lowest = stride < 0 ? -1 : 0;
    bound += bound < 0 ? size : 0;
    return bound < lowest ? lowest : bound > size + lowest ? size + lowest : bound;
}

/* A bound of a slice, or MIL_UNKNOWN less one, since -1 is a bound too. */
static int64_t read_bound(const mil_operation *operation, const char *name, size_t axis,
                          int64_t stride) {
    int64_t size = mil_operand(operation, "x")->type.shape[axis];
    bool is_end = strcmp(name, "end") == 0;
    if (operand_integer(operation, is_end ? "end_mask" : "begin_mask", axis))
        return clamp_bound(is_end == (stride > 0) ? size : -size - 1, size, stride);
    if (isnan(operand_number(operation, name, axis, NAN)))
        return MIL_UNKNOWN - 1;
    return clamp_bound(operand_integer(operation, name, axis), size, stride);
}

slice_range operand_range(const mil_operation *operation, size_t axis) {
    bool is_squeezed = operand_integer(operation, "squeeze_mask", axis);
    int64_t stride = operand_integer(operation, "stride", axis);
    stride = stride == 0 || is_squeezed ? 1 : stride;
    int64_t start = read_bound(operation, "begin", axis, stride);
    slice_range range = {start < 0 ? MIL_UNKNOWN : start, is_squeezed ? 1 : MIL_UNKNOWN, stride};
    if (mil_operation_is(operation, "slice_by_size"))
        range.count = operation->outputs[0]->type.shape[axis];
    if (range.count != MIL_UNKNOWN || start < 0)
        return range;
    int64_t end = read_bound(operation, "end", axis, stride);
    if (end >= MIL_UNKNOWN)
        range.count = (end - start + stride - (stride > 0 ? 1 : -1)) / stride;
    return range;
}

window_range operand_window(const mil_operation *operation, size_t axis) {
    const mil_variable *weight = mil_operand(operation, "weight");
    window_range window = {
        .taps = weight ? weight->type.shape[axis]
                       : operand_integer(operation, "kernel_sizes", axis - 2),
        .stride = operand_integer(operation, "strides", axis - 2),
        .dilation = weight ? operand_integer(operation, "dilations", axis - 2) : 1,
    };
    if (operand_is(operation, "pad_type", "custom")) {
        window.before = operand_integer(operation, "pad", 2 * (axis - 2));
        window.after = operand_integer(operation, "pad", 2 * (axis - 2) + 1);
    } else if (!operand_is(operation, "pad_type", "valid")) {
        int64_t total = (operation->outputs[0]->type.shape[axis] - 1) * window.stride +
                        (window.taps - 1) * window.dilation + 1 -
                        mil_operand(operation, "x")->type.shape[axis];
        total = total > 0 ? total : 0;
        window.before = operand_is(operation, "pad_type", "same") ? total / 2 : total - total / 2;
        window.after = total - window.before;
    }
    return window;
}
