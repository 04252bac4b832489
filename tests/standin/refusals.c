#include "tests/standin/refusals.h"

#include <stdlib.h>

#include "daemon/engine/cpu/check.h"
#include "daemon/os/memory.h"
#include "tests/standin/operands.h"
#include "tests/standin/state.h"
#include "tests/standin/target.h"

enum {
    MAX_RANK = 5,
    MAX_PRODUCT_RANK = 4,
    MAX_CHANNELS = 65536,
    MAX_CONV_INPUTS = 32512,
    MAX_DEPTH = 2208,
};

#define COMPARISONS "equal,not_equal,greater,greater_equal,less,less_equal,"
#define LOGIC "logical_and,logical_not,"

typedef struct {
    bool is_read;
    bool is_output;
    size_t depth; /* The ops in the longest chain that leads to it. */
} variable_facts;

typedef struct {
    const controls *given;
    const machine *target;
    const mil_function *function;
    variable_facts *variables;
} review;

/* A rule gives the reason why the op is not taken, or NULL. */
typedef const char *rule(const review *job, const mil_operation *operation);

static bool is_one_of(const mil_operation *operation, const char *names) {
    return is_listed(names, operation->name);
}

static const char *check_arguments(const review *job, const mil_operation *operation) {
    static const struct {
        const char *ops;
        const char *argument;
        int first_opset;
    } required[] = {
        {"conv", "strides", 0},
        {"conv", "dilations", 0},
        {"conv", "pad", 0},
        {"conv", "pad_type", 0},
        {"conv", "groups", 0},
        {"inverse,log,rsqrt", "epsilon", 0},
        {"gather", "validate_indices", 17},
    };
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        if (is_one_of(operation, required[i].ops) &&
            job->function->opset_version >= required[i].first_opset &&
            !mil_find_argument(operation, required[i].argument))
            return "an argument is left to its default";
    }
    return NULL;
}

/* Forms of refused ops that compiled on the M2 Pro, though two of them give wrong numbers. */
static bool slips_through(const review *job, const mil_operation *operation) {
    if (job->target->macos != 14)
        return false;
    mil_dtype result = operation->outputs[0]->type.dtype;
    if (mil_operation_is(operation, "gather")) {
        const mil_variable *indices = mil_operand(operation, "indices");
        return !is_constant(indices) && mil_dtype_bits(indices->type.dtype) == 16;
    }
    if (is_one_of(operation, "reduce_argmax,reduce_argmin")) {
        int64_t axis = operand_axis(operation, mil_operand(operation, "x"), -1);
        return result == MIL_UINT16 && (axis == 1 || axis == 2);
    }
    return mil_operation_is(operation, "range_1d") && result == MIL_FP16;
}

static const char *check_name(const review *job, const mil_operation *operation) {
    if (control_has(job->given, CONTROL_REFUSE_OP, operation->name))
        return "refuse_op names it";
    if (target_lacks_op(job->target, operation->name) && !slips_through(job, operation))
        return "the target lacks the op";
    return NULL;
}

static const char *check_size(const review *job, const mil_variable *variable) {
    if (variable->type.rank > MAX_RANK)
        return "a tensor has more than 5 axes";
    for (size_t axis = 0; axis < variable->type.rank; axis++) {
        int64_t size = size_from_last(variable, axis);
        if (size == 0 || size > (axis < 2 ? job->target->longest_side : MAX_CHANNELS))
            return "an axis is empty or too long";
    }
    return NULL;
}

static bool may_make(const review *job, const mil_operation *operation,
                     const mil_variable *result) {
    switch (result->type.dtype) {
    case MIL_FP16:
        return true;
    case MIL_FP32:
        return mil_operation_is(operation, "cast") && job->variables[result->index].is_output &&
               !job->variables[result->index].is_read;
    case MIL_BOOL:
        return is_one_of(operation, COMPARISONS LOGIC);
    case MIL_INT8:
    case MIL_UINT8:
    case MIL_INT16:
    case MIL_UINT16:
        return is_one_of(operation, "cast,quantize,reduce_argmax,reduce_argmin");
    default:
        return false;
    }
}

static const char *check_results(const review *job, const mil_operation *operation) {
    for (size_t i = 0; i < operation->output_count; i++) {
        const mil_variable *result = operation->outputs[i];
        if (is_constant(result) && result->type.dtype != MIL_FP32)
            continue;
        if (!may_make(job, operation, result))
            return "it may not make a value of that type";
        const char *reason = check_size(job, result);
        if (reason)
            return reason;
    }
    return NULL;
}

static bool may_read(const mil_operation *operation, const mil_variable *operand) {
    mil_dtype dtype = operand->type.dtype;
    if (dtype == MIL_FP16 || is_constant(operand) || mil_operation_is(operation, "cast"))
        return true;
    if (dtype == MIL_BOOL)
        return is_one_of(operation, LOGIC "select,cond");
    return mil_dtype_bits(dtype) <= 16 && is_one_of(operation, "dequantize,gather");
}

static const char *check_operands(const review *job, const mil_operation *operation) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        for (size_t k = 0; k < operation->arguments[i].count; k++) {
            if (!may_read(operation, operation->arguments[i].variables[k]))
                return "it may not read a value of that type";
        }
    }
    return NULL;
}

static const char *check_use(const review *job, const mil_operation *operation) {
    bool is_used = false;
    for (size_t i = 0; i < operation->output_count; i++) {
        const variable_facts *facts = &job->variables[operation->outputs[i]->index];
        if (facts->is_output && mil_operation_is(operation, "identity"))
            return "an identity makes an output";
        is_used |= facts->is_output || facts->is_read;
    }
    return is_used ? NULL : "nothing uses its result";
}

static const char *check_rank(const review *job, const mil_operation *operation) {
    if (is_one_of(operation, "conv,conv_transpose,linear,matmul") &&
        operation->outputs[0]->type.rank > MAX_PRODUCT_RANK)
        return "it has more than 4 axes";
    return NULL;
}

static const char *check_convolution(const review *job, const mil_operation *operation) {
    if (!mil_operation_is(operation, "conv") || has_square_16_kernel(operation))
        return NULL;
    const mil_variable *weight = mil_operand(operation, "weight");
    int64_t height = weight->type.rank == 4 ? size_from_last(weight, 1) : 1;
    if (height > job->target->kernel_height ||
        size_from_last(weight, 0) > job->target->kernel_width)
        return "its kernel is too large";
    return weight->type.shape[1] > MAX_CONV_INPUTS ? "it sums too many channels" : NULL;
}

static const char *check_matmul(const review *job, const mil_operation *operation) {
    if (!mil_operation_is(operation, "matmul") || !is_constant(mil_operand(operation, "y")))
        return NULL;
    if (!operand_integer(operation, "transpose_y", 0, false))
        return "a constant right operand needs transpose_y";
    const mil_variable *left = mil_operand(operation, "x");
    if (job->target->chip <= 2 && size_from_last(left, 1) == 128 && size_from_last(left, 0) == 8192)
        return "128 by 8192 is a hole in what the compiler covers";
    return NULL;
}

static const char *check_affine_weights(const review *job, const mil_operation *operation) {
    if (!mil_operation_is(operation, "constexpr_affine_dequantize"))
        return NULL;
    for (size_t i = 0; i < operation->argument_count; i++) {
        if (!operation->arguments[i].is_attribute)
            return "its parameters are not attributes";
    }
    return operand_axis(operation, operation->outputs[0], 0) == 0 ? NULL : "its axis is not 0";
}

static const char *check_blocks_of_weights(const review *job, const mil_operation *operation) {
    if (!mil_operation_is(operation, "constexpr_blockwise_shift_scale"))
        return NULL;
    const mil_type *scale = &mil_operand(operation, "scale")->type;
    if (scale->rank > 0 && (int64_t)mil_type_count(scale) != scale->shape[0])
        return "it has several scales for one output channel";
    return NULL;
}

static const char *check_for_crash(const review *job, const mil_operation *operation) {
    if (job->variables[operation->outputs[0]->index].depth > MAX_DEPTH)
        return "the chain of ops is too deep";
    if (mil_operation_is(operation, "conv") && !is_constant(mil_operand(operation, "weight")) &&
        mil_operand(operation, "x")->type.shape[0] >= 2)
        return "it has run-time weights and a batch";
    return NULL;
}

static bool suits_engine(const mil_variable *variable) {
    return variable->type.kind == MIL_TENSOR && mil_type_is_fixed(&variable->type);
}

static const char *check_kinds(const review *job, const mil_operation *operation) {
    for (size_t i = 0; i < operation->output_count; i++) {
        if (!suits_engine(operation->outputs[i]))
            return "it makes a list, or a tensor of no fixed shape";
    }
    return operation->output_count > 0 ? NULL : "it writes state";
}

typedef struct {
    const review *job;
    rule *check;
} trial_of_rule;

static bool passes_rule(mil_operation *operation, void *context) {
    const trial_of_rule *trial = context;
    const char *reason =
        mil_operation_is(operation, "const") ? NULL : trial->check(trial->job, operation);
    if (reason)
        state_note("refused %s on line %u: %s", operation->name, operation->position.line, reason);
    return !reason;
}

static bool follows(const review *job, rule *check) {
    return mil_walk(&job->function->body, passes_rule, &(trial_of_rule){job, check});
}

/* The rules here count on operands that the cpu engine has found in order. */
static bool follows_the_rest(const review *job) {
    static rule *const rules[] = {
        check_name,   check_results,        check_operands,
        check_use,    check_rank,           check_convolution,
        check_matmul, check_affine_weights, check_blocks_of_weights,
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (!follows(job, rules[i]))
            return false;
    }
    return true;
}

static bool takes_ports(const review *job, mil_variable *const *ports, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *reason =
            suits_engine(ports[i]) ? check_size(job, ports[i]) : "it is state, or flexible";
        if (ports[i]->type.dtype == MIL_FP32 && job->target->chip <= 2)
            reason = "it is fp32";
        if (reason) {
            state_note("refused the port %s: %s", ports[i]->name, reason);
            return false;
        }
    }
    return true;
}

static void note_cpu_refusal(const mil_operation *operation, const char *reason, void *context) {
    state_note("refused what it cannot compute: %s", reason);
    *(bool *)context = false;
}

static bool can_compute(const mil_program *program, mil_function *function) {
    bool can = true;
    error_info error;
    if (!cpu_check(program, function, note_cpu_refusal, &can, &error))
        note_cpu_refusal(NULL, error.message, &can);
    return can;
}

static bool gather_facts(mil_operation *operation, void *context) {
    variable_facts *variables = context;
    size_t depth = 0;
    for (size_t i = 0; i < operation->argument_count; i++) {
        for (size_t k = 0; k < operation->arguments[i].count; k++) {
            variable_facts *operand = &variables[operation->arguments[i].variables[k]->index];
            operand->is_read = true;
            depth = operand->depth > depth ? operand->depth : depth;
        }
    }
    for (size_t i = 0; i < operation->output_count; i++)
        variables[operation->outputs[i]->index].depth = depth + !is_constant(operation->outputs[i]);
    for (size_t i = 0; i < operation->block_count; i++) {
        for (size_t k = 0; k < operation->blocks[i]->output_count; k++)
            variables[operation->blocks[i]->outputs[k]->index].is_read = true;
    }
    return true;
}

static bool admit_function(const review *job, const mil_program *program, mil_function *function,
                           fault *out) {
    const mil_block *body = &function->body;
    mil_walk(body, gather_facts, job->variables);
    for (size_t i = 0; i < body->output_count; i++)
        job->variables[body->outputs[i]->index].is_output = true;
    if (!follows(job, check_arguments))
        return fault_of_compiler(out, "InvalidMILProgram");
    if (!takes_ports(job, body->inputs, body->input_count) ||
        !takes_ports(job, body->outputs, body->output_count) || !follows(job, check_kinds) ||
        !can_compute(program, function) || !follows_the_rest(job))
        return fault_of_compiler(out, "CompilationFailure");
    return follows(job, check_for_crash) || fault_of_service(out);
}

bool refusals_admit(const mil_program *program, const controls *given, fault *out) {
    bool admitted = true;
    for (size_t i = 0; admitted && i < program->function_count; i++) {
        mil_function *function = program->functions[i];
        variable_facts *variables = allocate_array(function->variable_count, sizeof *variables);
        review job = {given, target_machine(given), function, variables};
        admitted = admit_function(&job, program, function, out);
        free(variables);
    }
    return admitted;
}
