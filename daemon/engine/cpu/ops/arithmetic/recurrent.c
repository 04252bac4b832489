/* lstm, gru and rnn. The inputs of all steps go through one matrix product. The rest is a loop in
 * the graph, around a cell that is made of ordinary products and maps. */
#include <stdio.h>
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"

enum {
    NAME_SIZE = 32
};

/* What a step hands to the next, each [batch, hidden]. Only an lstm has a `c`. */
typedef struct {
    const cpu_tensor *h;
    const cpu_tensor *c;
} memory;

/* One direction of one op. */
typedef struct {
    const char *suffix; /* Of its weights' names. */
    size_t hidden;
    bool is_reversed;
    bool keeps_time; /* Its outputs lie beside their inputs, and not in the order computed. */
} layer;

/* `input` is this step's x times weight_ih, plus the bias: [batch, gates * hidden]. */
typedef memory cell(op_context *op, const layer *pass, const cpu_tensor *input, memory before);

typedef struct {
    cell *step;
    size_t gates;
} cell_kind;

/* NULL if it is absent. */
static const cpu_tensor *weights(op_context *op, const layer *pass, const char *stem,
                                 cpu_shape shape) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", stem, pass->suffix);
    if (shape.rank == 1 && !op_has(op, name))
        return NULL;
    const cpu_tensor *x = op_floats(op, name);
    op_require_shape(op, name, x, &shape);
    return x;
}

static const cpu_tensor *plus(op_context *op, const cpu_tensor *a, const cpu_tensor *b) {
    return b ? op_apply(op, MAP_ADD, a, b) : a;
}

static const cpu_tensor *times(op_context *op, const cpu_tensor *a, const cpu_tensor *b) {
    return b ? op_apply(op, MAP_MULTIPLY, a, b) : NULL;
}

/* One gate's part of the last axis. NULL stays NULL. */
static const cpu_tensor *gate(op_context *op, const layer *pass, const cpu_tensor *x,
                              size_t index) {
    return x ? op_slice(op, x, x->shape.rank - 1, index * pass->hidden, pass->hidden, 1) : NULL;
}

/* These ops have no arguments for an activation's factors, so `scaled_tanh` is plain tanh. */
static const cpu_tensor *activate(op_context *op, const char *name, const cpu_tensor *x) {
    static const char *const names[] = {"tanh",        "sigmoid",      "relu",         "linear",
                                        "scaled_tanh", "hard_sigmoid", "sigmoid_hard", NULL};
    static const map_id maps[] = {MAP_TANH, MAP_SIGMOID, MAP_RELU, MAP_MOVE,
                                  MAP_TANH, MAP_NONE,    MAP_NONE};
    map_id map = maps[op_choice(op, name, names)];
    if (map != MAP_NONE)
        return op_apply(op, map, x, NULL);
    x = op_apply_number(op, MAP_ADD, op_apply_number(op, MAP_MULTIPLY, x, 0.2), 0.5);
    return op_apply_number(op, MAP_MINIMUM, op_apply(op, MAP_RELU, x, NULL), 1);
}

static const cpu_tensor *hidden_weights(op_context *op, const layer *pass) {
    const cell_kind *kind = op_detail(op);
    return weights(op, pass, "weight_hh", SHAPE(op, kind->gates * pass->hidden, pass->hidden));
}

static const cpu_tensor *hidden_product(op_context *op, const layer *pass, const cpu_tensor *h) {
    return op_matmul(op, h, false, hidden_weights(op, pass), true);
}

static memory rnn_cell(op_context *op, const layer *pass, const cpu_tensor *input, memory before) {
    return (memory){
        activate(op, "activation", plus(op, input, hidden_product(op, pass, before.h)))};
}

static const cpu_tensor *lstm_gate(op_context *op, const layer *pass, const cpu_tensor *sums,
                                   size_t index, const cpu_tensor *c) {
    const cpu_tensor *peepholes = weights(op, pass, "peephole", SHAPE(op, 3 * pass->hidden));
    const cpu_tensor *seen = times(op, c, gate(op, pass, peepholes, index));
    return activate(op, "recurrent_activation", plus(op, gate(op, pass, sums, index), seen));
}

static memory lstm_cell(op_context *op, const layer *pass, const cpu_tensor *input, memory before) {
    enum {
        INPUT,
        FORGET,
        OUTPUT,
        CELL
    };
    const cpu_tensor *sums = plus(op, input, hidden_product(op, pass, before.h));
    const cpu_tensor *fresh = activate(op, "cell_activation", gate(op, pass, sums, CELL));
    fresh = times(op, fresh, lstm_gate(op, pass, sums, INPUT, before.c));
    const cpu_tensor *c = times(op, before.c, lstm_gate(op, pass, sums, FORGET, before.c));
    c = plus(op, c, fresh);
    if (op_has(op, "clip")) {
        float clip = op_number(op, "clip");
        c = op_apply_number(op, MAP_MINIMUM, op_apply_number(op, MAP_MAXIMUM, c, -clip), clip);
    }
    const cpu_tensor *h = activate(op, "activation", c);
    return (memory){times(op, h, lstm_gate(op, pass, sums, OUTPUT, c)), c};
}

/* With `reset_after`, as in PyTorch, the reset gate scales the hidden product and its bias.
 * Without, it scales h on the way into that product. */
static memory gru_cell(op_context *op, const layer *pass, const cpu_tensor *input, memory before) {
    enum {
        RESET,
        CANDIDATE,
        UPDATE
    };
    const cpu_tensor *bias = weights(op, pass, "bias", SHAPE(op, 3 * pass->hidden));
    const cpu_tensor *hidden = plus(op, hidden_product(op, pass, before.h), bias);
    const cpu_tensor *gates = activate(op, "recurrent_activation", plus(op, input, hidden));
    const cpu_tensor *reset = gate(op, pass, gates, RESET);
    const cpu_tensor *candidate = NULL;
    if (op_flag(op, "reset_after")) {
        candidate = times(op, reset, gate(op, pass, hidden, CANDIDATE));
    } else {
        const cpu_tensor *rows =
            op_slice(op, hidden_weights(op, pass), 0, CANDIDATE * pass->hidden, pass->hidden, 1);
        candidate = op_matmul(op, times(op, reset, before.h), false, rows, true);
        candidate = plus(op, candidate, gate(op, pass, bias, CANDIDATE));
    }
    candidate = activate(op, "activation", plus(op, gate(op, pass, input, CANDIDATE), candidate));
    const cpu_tensor *change = op_apply(op, MAP_SUBTRACT, before.h, candidate);
    return (memory){plus(op, candidate, times(op, change, gate(op, pass, gates, UPDATE)))};
}

static void put_row(const kernel_call *call) {
    const size_t *width = call->parameters;
    const int32_t *row = call->inputs[1];
    memcpy((cpu_word *)call->outputs[0] + (size_t)*row * *width, call->inputs[0],
           *width * sizeof(cpu_word));
}

/* Writes each step's h into `sequence`, if that is given. */
static memory loop(op_context *op, const layer *pass, const cpu_tensor *inputs, memory state,
                   const cpu_tensor *sequence) {
    const cell_kind *kind = op_detail(op);
    const cpu_tensor *last = op_scalar(op, MIL_INT32, (double)inputs->shape.dims[0] - 1);
    const cpu_tensor *turn = op_variable_from(op, op_scalar(op, MIL_INT32, 0));
    state.h = op_variable_from(op, state.h);
    state.c = state.c ? op_variable_from(op, state.c) : NULL;
    op_label *top = op_new_label(op);
    op_place_label(op, top);
    const cpu_tensor *time =
        pass->is_reversed ? op_apply(op, MAP_INTEGER_SUBTRACT, last, turn) : turn;
    memory next = kind->step(op, pass, op_gather(op, inputs, time, 0), state);
    if (sequence)
        op_add_step(op, &(op_step){put_row, PARAMETERS(state.h->count), .outputs = {sequence},
                                   .inputs = {next.h, pass->keeps_time ? time : turn},
                                   .cost = state.h->count});
    op_assign(op, state.h, next.h);
    if (state.c)
        op_assign(op, state.c, next.c);
    op_assign(op, turn, op_apply_number(op, MAP_INTEGER_ADD, turn, 1));
    op_jump_unless(op, op_compare(op, MAP_INTEGER_LESS, last, turn), top);
    return state;
}

/* Returns the op's first result, and leaves the others in `state`. */
static const cpu_tensor *run_layer(op_context *op, const layer *pass, const cpu_tensor *x,
                                   memory *state) {
    const cell_kind *kind = op_detail(op);
    size_t steps = x->shape.dims[0];
    size_t batch = x->shape.dims[1];
    size_t width = kind->gates * pass->hidden;
    const cpu_tensor *matrix = weights(op, pass, "weight_ih", SHAPE(op, width, x->shape.dims[2]));
    const char *bias = kind->step == gru_cell ? "input_bias" : "bias";
    x = plus(op, op_matmul(op, x, false, matrix, true), weights(op, pass, bias, SHAPE(op, width)));
    bool gives_all = op_flag(op, "output_sequence");
    cpu_shape shape = SHAPE(op, gives_all ? steps : 1, batch, pass->hidden);
    const cpu_tensor *sequence = gives_all && steps != 1 ? op_variable(op, x->dtype, &shape) : NULL;
    if (steps == 1)
        *state = kind->step(op, pass, op_shaped(op, x, SHAPE(op, batch, width)), *state);
    else if (x->count > 0)
        *state = loop(op, pass, x, *state, sequence);
    return sequence ? sequence : op_reshape(op, state->h, &shape);
}

static const cpu_tensor *initial(op_context *op, const char *name, const cpu_tensor *x,
                                 size_t width) {
    const cpu_tensor *given = op_input_as(op, name, x);
    cpu_shape shape = SHAPE(op, x->shape.dims[1], width);
    op_require_shape(op, name, given, &shape);
    return given;
}

static void plan_recurrent(op_context *op) {
    enum {
        FORWARD,
        REVERSE,
        BOTH
    };
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    bool is_lstm = ((const cell_kind *)op_detail(op))->step == lstm_cell;
    const cpu_tensor *x = op_floats(op, "x");
    const cpu_tensor *matrix = op_floats(op, "weight_hh");
    op_require_rank(op, "x", x, 3, 3);
    op_require_rank(op, "weight_hh", matrix, 2, 2);
    size_t direction = op_choice(op, "direction", directions);
    size_t count = direction == BOTH ? 2 : 1;
    size_t hidden = matrix->shape.dims[1];
    const cpu_tensor *h = initial(op, "initial_h", x, count * hidden);
    const cpu_tensor *c = is_lstm ? initial(op, "initial_c", x, count * hidden) : NULL;
    const layer passes[] = {{"", hidden, direction == REVERSE}, {"_back", hidden, true, true}};
    const cpu_tensor *results[3][2];
    for (size_t i = 0; i < count; i++) {
        memory state = {gate(op, passes, h, i), gate(op, passes, c, i)};
        results[0][i] = run_layer(op, &passes[i], x, &state);
        results[1][i] = state.h;
        results[2][i] = state.c;
    }
    op_result(op, op_concat(op, results[0], count, 2));
    op_result(op, op_concat(op, results[1], count, 1));
    if (is_lstm)
        op_result(op, op_concat(op, results[2], count, 1));
}

#define CELL_KIND(...) plan_recurrent, .detail = (&(const cell_kind){__VA_ARGS__})

const op_row recurrent_ops[] = {
    {"rnn", CELL_KIND(rnn_cell, 1)},
    {"gru", CELL_KIND(gru_cell, 3)},
    {"lstm", CELL_KIND(lstm_cell, 4)},
    {0},
};
