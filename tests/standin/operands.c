#include "tests/standin/operands.h"

bool is_constant(const mil_variable *variable) {
    return variable->value ||
           (variable->producer && mil_operation_is_constexpr(variable->producer));
}

int64_t operand_integer(const mil_operation *operation, const char *name, size_t index,
                        int64_t otherwise) {
    const mil_value *value = mil_constant_operand(operation, name);
    return value && index < mil_type_count(&value->type) ? mil_value_integer(value, index)
                                                         : otherwise;
}

int64_t operand_axis(const mil_operation *operation, const mil_variable *subject,
                     int64_t otherwise) {
    int64_t axis = operand_integer(operation, "axis", 0, otherwise);
    return axis < 0 ? axis + (int64_t)subject->type.rank : axis;
}

int64_t size_from_last(const mil_variable *variable, size_t axis) {
    const mil_type *type = &variable->type;
    return axis < type->rank ? type->shape[type->rank - 1 - axis] : 1;
}

bool has_square_16_kernel(const mil_operation *operation) {
    const mil_variable *weight = mil_operand(operation, "weight");
    return mil_operation_is(operation, "conv") && weight->type.rank == 4 &&
           size_from_last(weight, 0) == 16 && size_from_last(weight, 1) == 16;
}
