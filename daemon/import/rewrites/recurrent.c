/* lstm, gru and rnn, unrolled. Each gate has products of its own, so that no slice starts inside
 * the last axis, and the inputs of all steps go through one product a gate. */
#include "daemon/import/rewrites/recipes.h"

enum {
    MOST_STEPS = 128,
    MOST_GATES = 4
};

/* What a step hands to the next, each [batch, hidden]. Only an lstm has a `c`. */
typedef struct {
    mil_variable *h;
    mil_variable *c;
} memory;

/* One direction of one op. Each array is by gate, and holds NULL for what is absent. */
typedef struct {
    rewriter *pass;
    const mil_operation *operation;
    int64_t hidden;
    const char *suffix;               /* Of its weights' names. */
    mil_variable *inputs[MOST_GATES]; /* Times their weights: [steps, batch, hidden]. */
    mil_variable *weights[MOST_GATES];
    mil_variable *biases[MOST_GATES]; /* A gru's, for its hidden products. */
    mil_variable *peepholes[MOST_GATES];
    int64_t step;
} layer;

static mil_variable *gate_of(const layer *unit, const char *stem, size_t gate) {
    const char *name =
        arena_format(&unit->pass->builder.program->arena, "%s%s", stem, unit->suffix);
    mil_variable *all = mil_operand(unit->operation, name);
    int64_t start = (int64_t)gate * unit->hidden;
    bool exists = all && start < all->type.shape[0];
    return exists ? emit_slice(unit->pass, all, 0, start, unit->hidden) : NULL;
}

static mil_variable *emit_affine(rewriter *pass, mil_variable *x, mil_variable *weight,
                                 mil_variable *bias) {
    return emit_binary(pass, "add", emit_matmul(pass, x, weight, true), bias);
}

static mil_variable *input_at(const layer *unit, size_t gate) {
    mil_variable *row = emit_slice(unit->pass, unit->inputs[gate], 0, unit->step, 1);
    return emit_reshape(unit->pass, row, SHAPE_OF(row->type.shape[1], unit->hidden));
}

static mil_variable *gate_sum(const layer *unit, size_t gate, mil_variable *h) {
    mil_variable *product = emit_affine(unit->pass, h, unit->weights[gate], unit->biases[gate]);
    return emit_binary(unit->pass, "add", input_at(unit, gate), product);
}

/* These ops have no arguments for an activation's factors, so `scaled_tanh` is plain tanh. */
static mil_variable *activate(const layer *unit, const char *name, mil_variable *x) {
    rewriter *pass = unit->pass;
    if (operand_is(unit->operation, name, "linear"))
        return x;
    if (operand_is(unit->operation, name, "sigmoid"))
        return emit_unary(pass, "sigmoid", x);
    if (operand_is(unit->operation, name, "relu"))
        return emit_unary(pass, "relu", x);
    if (operand_is(unit->operation, name, "tanh") ||
        operand_is(unit->operation, name, "scaled_tanh"))
        return emit_unary(pass, "tanh", x);
    return rewrite_emit(pass, "sigmoid_hard", &x->type,
                        OPERANDS({"x", x}, {"alpha", constant_number(pass, MIL_FP16, 0.2)},
                                 {"beta", constant_number(pass, MIL_FP16, 0.5)}));
}

static mil_variable *lstm_gate(const layer *unit, size_t gate, mil_variable *h, mil_variable *c) {
    mil_variable *sum = gate_sum(unit, gate, h);
    if (unit->peepholes[gate])
        sum = emit_sum(unit->pass, sum, emit_binary(unit->pass, "mul", c, unit->peepholes[gate]));
    return activate(unit, "recurrent_activation", sum);
}

static memory lstm_cell(const layer *unit, memory before) {
    enum {
        INPUT,
        FORGET,
        OUTPUT,
        CELL
    };
    rewriter *pass = unit->pass;
    mil_variable *fresh = activate(unit, "cell_activation", gate_sum(unit, CELL, before.h));
    fresh = emit_binary(pass, "mul", fresh, lstm_gate(unit, INPUT, before.h, before.c));
    mil_variable *c =
        emit_binary(pass, "mul", before.c, lstm_gate(unit, FORGET, before.h, before.c));
    c = emit_sum(pass, c, fresh);
    if (mil_operand(unit->operation, "clip"))
        c = emit_clip(pass, c, operand_number(unit->operation, "clip", 0, 0));
    mil_variable *h = activate(unit, "activation", c);
    return (memory){emit_binary(pass, "mul", h, lstm_gate(unit, OUTPUT, before.h, c)), c};
}

static memory gru_cell(const layer *unit, memory before) {
    enum {
        RESET,
        CANDIDATE,
        UPDATE
    };
    rewriter *pass = unit->pass;
    mil_variable *reset = activate(unit, "recurrent_activation", gate_sum(unit, RESET, before.h));
    mil_variable *update = activate(unit, "recurrent_activation", gate_sum(unit, UPDATE, before.h));
    mil_variable *sum;
    if (operand_integer(unit->operation, "reset_after", 0)) {
        sum = emit_affine(pass, before.h, unit->weights[CANDIDATE], unit->biases[CANDIDATE]);
        sum = emit_binary(pass, "mul", reset, sum);
        sum = emit_sum(pass, input_at(unit, CANDIDATE), sum);
    } else {
        sum = gate_sum(unit, CANDIDATE, emit_binary(pass, "mul", reset, before.h));
    }
    mil_variable *candidate = activate(unit, "activation", sum);
    mil_variable *change = emit_binary(pass, "sub", before.h, candidate);
    return (memory){emit_sum(pass, candidate, emit_binary(pass, "mul", change, update)), NULL};
}

static memory take_step(const layer *unit, memory before) {
    if (mil_operation_is(unit->operation, "lstm"))
        return lstm_cell(unit, before);
    if (mil_operation_is(unit->operation, "gru"))
        return gru_cell(unit, before);
    return (memory){activate(unit, "activation", gate_sum(unit, 0, before.h)), NULL};
}

static void prepare_gates(layer *unit) {
    bool is_gru = mil_operation_is(unit->operation, "gru");
    for (size_t gate = 0; gate < MOST_GATES; gate++) {
        unit->weights[gate] = gate_of(unit, "weight_hh", gate);
        if (!unit->weights[gate])
            return;
        mil_variable *weight = gate_of(unit, "weight_ih", gate);
        mil_variable *bias = gate_of(unit, is_gru ? "input_bias" : "bias", gate);
        unit->inputs[gate] =
            emit_affine(unit->pass, mil_operand(unit->operation, "x"), weight, bias);
        unit->biases[gate] = is_gru ? gate_of(unit, "bias", gate) : NULL;
        unit->peepholes[gate] = gate_of(unit, "peephole", gate);
    }
}

/* Returns the op's first result, and leaves the others in `state`. A lone reversed layer gives its
 * outputs in the order computed, and the second of two puts each beside its input. */
static mil_variable *run_layer(layer *unit, bool is_second, memory *state) {
    rewriter *pass = unit->pass;
    int64_t steps = mil_operand(unit->operation, "x")->type.shape[0];
    bool is_reversed = is_second || operand_is(unit->operation, "direction", "reverse");
    const mil_type *row = SHAPE_OF(1, state->h->type.shape[0], unit->hidden);
    mil_variable *rows[MOST_STEPS];
    prepare_gates(unit);
    for (int64_t turn = 0; turn < steps; turn++) {
        unit->step = is_reversed ? steps - 1 - turn : turn;
        *state = take_step(unit, *state);
        rows[is_second ? unit->step : turn] = emit_reshape(pass, state->h, row);
    }
    if (!operand_integer(unit->operation, "output_sequence", 0))
        return emit_reshape(pass, state->h, row);
    return emit_concat(pass, &(piece_list){(size_t)steps, rows}, 0);
}

mil_variable *unroll_recurrent(rewriter *pass, const mil_operation *operation, const target *chip) {
    if (mil_operand(operation, "x")->type.shape[0] > MOST_STEPS)
        return NULL;
    int64_t hidden = mil_operand(operation, "weight_hh")->type.shape[1];
    mil_variable *h = mil_operand(operation, "initial_h");
    mil_variable *c = mil_operand(operation, "initial_c");
    piece_list results[3] = {0};
    for (int64_t start = 0; start < h->type.shape[1]; start += hidden) {
        layer unit = {pass, operation, hidden, start ? "_back" : ""};
        memory state = {emit_slice(pass, h, 1, start, hidden), NULL};
        state.c = c ? emit_slice(pass, c, 1, start, hidden) : NULL;
        pieces_add(pass, &results[0], run_layer(&unit, start > 0, &state));
        pieces_add(pass, &results[1], state.h);
        pieces_add(pass, &results[2], state.c);
    }
    mil_variable *joined = NULL;
    for (size_t i = 0; i < operation->output_count; i++) {
        joined = emit_concat(pass, &results[i], i == 0 ? 2 : 1);
        rewrite_replace(pass, operation->outputs[i], joined);
    }
    return joined;
}
