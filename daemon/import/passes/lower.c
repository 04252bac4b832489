#include "daemon/import/passes/lower.h"

#include "daemon/import/passes/rewrite.h"

typedef struct {
    port_list *ports;
    mil_variable **written; /* For each input: the state's latest value, or NULL. */
} lowering;

static bool is_classified(const mil_variable *variable) {
    return variable->producer && mil_operation_is(variable->producer, "classify");
}

bool lower_classifier(const mil_program *program, mil_function *function, error_info *error) {
    mil_block *body = &function->body;
    const mil_operation *latest = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < body->output_count; i++) {
        mil_variable *output = body->outputs[i];
        if (is_classified(output) && output->producer == latest)
            continue;
        if (is_classified(output)) {
            latest = output->producer;
            output = mil_operand(latest, "probabilities");
            if (!output || !output->name)
                return MIL_FAIL_OPERATION(error, CODE_INVALID_MODEL, program, latest,
                                          "classify needs a variable for `probabilities`");
        }
        body->outputs[kept++] = output;
    }
    body->output_count = kept;
    return true;
}

#define LOWER_FAIL(pass, code, ...)                                                                \
    MIL_FAIL_OPERATION((pass)->error, code, (pass)->builder.program, (pass)->original, __VA_ARGS__)

/* A function's inputs are its first variables, so their indices are their places. */
static bool is_state(const lowering *state, const mil_variable *variable) {
    return variable->index < state->ports->function->body.input_count &&
           state->ports->ports[variable->index].role == ANEB__ROLE__ROLE_STATE;
}

static bool check_same_type(rewriter *pass, const mil_type *wanted, const mil_type *given) {
    char wanted_text[MIL_TYPE_TEXT_SIZE];
    char given_text[MIL_TYPE_TEXT_SIZE];
    return mil_type_compatible(wanted, given) ||
           LOWER_FAIL(pass, CODE_INVALID_MODEL, "%s has %s where it needs %s", pass->original->name,
                      mil_type_text(given, given_text), mil_type_text(wanted, wanted_text));
}

/* Drops the op, and makes its output another name for `value`. */
static bool forward(rewriter *pass, mil_variable *value) {
    const mil_operation *operation = pass->original;
    if (!value || !value->name || operation->output_count != 1)
        return LOWER_FAIL(pass, CODE_INVALID_MODEL, "%s takes a variable and has one output",
                          operation->name);
    rewrite_replace(pass, operation->outputs[0], value);
    return check_same_type(pass, &value->type, &operation->outputs[0]->type);
}

static bool find_state(rewriter *pass, const lowering *state, const char *argument,
                       mil_variable **out) {
    *out = mil_operand(pass->original, argument);
    return (*out && is_state(state, *out)) ||
           LOWER_FAIL(pass, CODE_INVALID_MODEL, "`%s` of %s must be a state input of the function",
                      argument, pass->original->name);
}

static bool lower_read(rewriter *pass, const lowering *state, const char *argument) {
    mil_variable *input;
    if (!find_state(pass, state, argument, &input))
        return false;
    mil_variable *written = state->written[input->index];
    return forward(pass, written ? written : input);
}

/* The value passes through an identity of the state's type, so that inference checks its shape. */
static bool lower_write(rewriter *pass, lowering *state, const char *argument, const char *data) {
    mil_variable *input;
    if (!find_state(pass, state, argument, &input))
        return false;
    if (pass->block != &pass->builder.function->body)
        return LOWER_FAIL(pass, CODE_UNSUPPORTED,
                          "a state cannot be written inside cond or while_loop; return the value "
                          "from the block and write it after");
    mil_variable *value = mil_operand(pass->original, data);
    if (!value)
        return LOWER_FAIL(pass, CODE_INVALID_MODEL, "%s needs `%s`", pass->original->name, data);
    if (!check_same_type(pass, &input->type, &value->type))
        return false;
    state->written[input->index] = value;
    if (!value->name || !mil_type_equal(&input->type, &value->type)) {
        state->written[input->index] = mil_variable_new(&pass->builder, input->name, &input->type);
        rewrite_emit_into(pass, "identity", state->written[input->index], OPERANDS({"x", value}));
    }
    return true;
}

/* States are checked for before their reads are forwarded, when any use is the state itself. */
static bool refuse_other_state_uses(mil_operation *operation, void *context) {
    rewriter *pass = context;
    pass->original = operation;
    if (mil_operation_is(operation, "read_state") || mil_operation_is(operation, "write_state") ||
        mil_operation_is(operation, "coreml_update_state"))
        return true;
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        for (size_t j = 0; j < argument->count; j++) {
            const mil_variable *variable = argument->variables[j];
            if (variable->type.kind == MIL_STATE && variable->name)
                return LOWER_FAIL(pass, CODE_INVALID_MODEL,
                                  "'%s' is a state; take its value with read_state first",
                                  variable->name);
        }
    }
    return true;
}

static void make_tensor(mil_variable *variable) {
    if (variable->type.kind == MIL_BUFFER)
        variable->type.kind = MIL_TENSOR;
}

static bool lower_operation(rewriter *pass, mil_operation *operation, void *context) {
    lowering *state = context;
    for (size_t i = 0; i < operation->output_count; i++)
        make_tensor(operation->outputs[i]);
    if (mil_operation_is(operation, "tensor_buffer_to_tensor") ||
        mil_operation_is(operation, "tensor_to_tensor_buffer"))
        return forward(pass, mil_operand(operation, "input"));
    if (mil_operation_is(operation, "read_state"))
        return lower_read(pass, state, "input");
    if (mil_operation_is(operation, "coreml_update_state"))
        return lower_write(pass, state, "state", "value") && lower_read(pass, state, "state");
    if (!mil_operation_is(operation, "write_state"))
        return rewrite_keep(pass, operation);
    if (operation->output_count > 0)
        return LOWER_FAIL(pass, CODE_INVALID_MODEL, "write_state has no output");
    return lower_write(pass, state, "input", "data");
}

bool lower_states_and_buffers(mil_program *program, port_list *ports, error_info *error) {
    mil_function *function = ports->function;
    mil_block *body = &function->body;
    rewriter checking = {.builder = {program, function}, .error = error};
    if (!mil_walk(body, refuse_other_state_uses, &checking))
        return false;
    for (size_t i = 0; i < body->input_count; i++)
        body->inputs[i]->type.kind = MIL_TENSOR;
    lowering state = {ports, arena_allocate(&program->arena, body->input_count, sizeof(void *))};
    if (!rewrite_function(program, function, lower_operation, &state, error))
        return false;
    for (size_t i = 0; i < body->input_count; i++) {
        if (!state.written[i])
            continue;
        ports->ports[i].output = body->output_count;
        ARENA_APPEND(&program->arena, body->outputs, body->output_count, state.written[i]);
    }
    return true;
}
