/* Reads and checks an op's arguments. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "daemon/engine/cpu/plan/graph.h"
#include "daemon/mil/signatures.h"

/* In nanoseconds and words alike, for all that a function's plan needs computed. */
#define FOLDING_BUDGET (UINT64_C(1) << 24)

const mil_operation *op_operation(const op_context *op) {
    return op->operation;
}

const void *op_detail(const op_context *op) {
    return op->row->detail;
}

mil_arena *op_arena(const op_context *op) {
    return op->graph->kept;
}

int op_opset(const op_context *op) {
    return op->graph->function->opset_version;
}

bool op_will_run(const op_context *op) {
    return !op->graph->on_refusal;
}

bool tensor_is_float(const cpu_tensor *x) {
    return mil_dtype_is_float(x->dtype);
}

bool tensor_is_constant(const cpu_tensor *x) {
    return x->storage->kind == STORAGE_CONSTANT;
}

bool op_has(const op_context *op, const char *name) {
    return mil_find_argument(op->operation, name) != NULL;
}

static const mil_argument *required_argument(op_context *op, const char *name) {
    const mil_argument *argument = mil_find_argument(op->operation, name);
    if (!argument)
        op_invalid(op, "the argument `%s` is missing", name);
    return argument;
}

static const cpu_tensor *numbers_of(op_context *op, const char *name,
                                    const mil_variable *variable) {
    const cpu_tensor *x = op_tensor_of(op, variable);
    if (x->dtype == MIL_STRING)
        op_unsupported(op, "`%s` holds strings", name);
    return x;
}

const cpu_tensor *op_input(op_context *op, const char *name) {
    const mil_argument *argument = required_argument(op, name);
    if (argument->count != 1)
        op_invalid(op, "`%s` takes one value, not %zu", name, argument->count);
    return numbers_of(op, name, argument->variables[0]);
}

const cpu_tensor *op_optional(op_context *op, const char *name) {
    return op_has(op, name) ? op_input(op, name) : NULL;
}

const cpu_tensor *op_floats(op_context *op, const char *name) {
    const cpu_tensor *x = op_input(op, name);
    if (!tensor_is_float(x))
        op_invalid(op, "`%s` must be fp16 or fp32, not %s", name, mil_dtype_name(x->dtype));
    return x;
}

const cpu_tensor *op_indices(op_context *op, const char *name) {
    const cpu_tensor *x = op_input(op, name);
    if (!mil_dtype_is_integer(x->dtype))
        op_invalid(op, "`%s` must hold integers, not %s", name, mil_dtype_name(x->dtype));
    return x;
}

const cpu_tensor *const *op_inputs(op_context *op, const char *name, size_t *count) {
    const mil_argument *argument = required_argument(op, name);
    const cpu_tensor **tensors =
        arena_allocate(&op->graph->arena, argument->count, sizeof *tensors);
    for (size_t i = 0; i < argument->count; i++)
        tensors[i] = numbers_of(op, name, argument->variables[i]);
    *count = argument->count;
    return tensors;
}

const cpu_word *op_constant(op_context *op, const char *name, const cpu_tensor *x) {
    if (!tensor_is_constant(x)) {
        op->operation->needs_values = true;
        op_unsupported(op, "`%s` depends on the values of the inputs", name);
    }
    uint64_t budget = FOLDING_BUDGET - op->graph->folding_cost;
    bool is_folded = graph_fold(op->graph, x->storage, &budget, op->error);
    op->graph->folding_cost = FOLDING_BUDGET - budget;
    if (is_folded)
        return x->storage->words;
    if (op->error->code == CODE_LIMIT)
        op_unsupported(op, "`%s` takes too much work to compute ahead", name);
    op_escape(op, op->error->code == CODE_NOT_FOUND ? OP_UNKNOWABLE : OP_FAILED);
}

size_t op_integers(op_context *op, const char *name, int64_t *out, size_t capacity) {
    const cpu_tensor *x = op_input(op, name);
    if (tensor_is_float(x) && x->count > 0)
        op_invalid(op, "`%s` must hold integers, not %s", name, mil_dtype_name(x->dtype));
    if (x->count > capacity)
        op_invalid(op, "`%s` has %zu elements, where at most %zu fit", name, x->count, capacity);
    const cpu_word *words = op_constant(op, name, x);
    for (size_t i = 0; i < x->count; i++)
        out[i] = words[i].integer;
    return x->count;
}

/* For an argument that is absent. Ops share plan functions, so this one may have no such thing. */
static mil_parameter default_of(op_context *op, const char *name) {
    mil_parameter parameter = {0};
    if (mil_find_parameter(op->row->arguments, name, &parameter) && !*parameter.fallback)
        op_invalid(op, "the argument `%s` is missing", name);
    return parameter;
}

double op_default(op_context *op, const char *name) {
    mil_parameter parameter = default_of(op, name);
    return mil_default_number(&parameter);
}

void op_integers_exactly(op_context *op, const char *name, int64_t *out, size_t count) {
    const cpu_tensor *x = op_optional(op, name);
    if (x && x->count != count)
        op_invalid(op, "`%s` has %zu elements, but needs %zu", name, x->count, count);
    if (x)
        op_integers(op, name, out, count);
    for (size_t i = 0; !x && i < count; i++)
        out[i] = (int64_t)op_default(op, name);
}

int64_t op_integer(op_context *op, const char *name) {
    int64_t integer;
    op_integers_exactly(op, name, &integer, 1);
    return integer;
}

bool op_flag(op_context *op, const char *name) {
    return op_integer(op, name) != 0;
}

float op_number(op_context *op, const char *name) {
    const cpu_tensor *x = op_optional(op, name);
    if (!x)
        return (float)op_default(op, name);
    if (x->count != 1)
        op_invalid(op, "`%s` has %zu elements, but needs 1", name, x->count);
    cpu_word word = *op_constant(op, name, x);
    return tensor_is_float(x) ? word.number : (float)word.integer;
}

const char *op_string(op_context *op, const char *name) {
    if (!op_has(op, name))
        return arena_format(&op->graph->arena, "%s", default_of(op, name).fallback);
    const char *text = mil_value_string(mil_constant_operand(op->operation, name));
    if (!text)
        op_invalid(op, "`%s` must be a constant string", name);
    return text;
}

size_t op_choice(op_context *op, const char *name, const char *const *choices) {
    const char *text = op_string(op, name);
    char listed[ERROR_MESSAGE_SIZE] = "";
    for (size_t i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0)
            return i;
        size_t length = strlen(listed);
        snprintf(listed + length, sizeof listed - length, "%s%s", i ? ", " : "", choices[i]);
    }
    op_invalid(op, "`%s` is \"%s\", but must be one of %s", name, text, listed);
}

size_t op_wrap_axis(op_context *op, const char *name, int64_t axis, size_t rank) {
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        op_invalid(op, "`%s` names axis %lld, but the rank is %zu", name, (long long)axis, rank);
    return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
}

size_t op_axis(op_context *op, const char *name, size_t rank) {
    return op_wrap_axis(op, name, op_integer(op, name), rank);
}

unsigned op_axes(op_context *op, const char *name, size_t rank) {
    if (!op_has(op, name))
        return (1U << rank) - 1;
    int64_t axes[CPU_MAX_RANK];
    size_t count = op_integers(op, name, axes, CPU_MAX_RANK);
    unsigned mask = 0;
    for (size_t i = 0; i < count; i++) {
        size_t axis = op_wrap_axis(op, name, axes[i], rank);
        if (mask >> axis & 1)
            op_invalid(op, "`%s` names axis %zu twice", name, axis);
        mask |= 1U << axis;
    }
    return mask;
}
