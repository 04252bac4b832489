/* `pad`: taken over by the convolution or pool that reads it, or else joined on with `concat`. */
#include <math.h>

#include "daemon/import/rewrites/recipes.h"

/* The pairs in `pad` cover the last axes. */
static int64_t amount_of(const mil_operation *pad, size_t axis, bool is_after) {
    size_t first = pad->outputs[0]->type.rank - mil_type_count(&mil_operand(pad, "pad")->type) / 2;
    return axis < first ? 0 : operand_integer(pad, "pad", 2 * (axis - first) + is_after);
}

/* Whether the op's own padding would count for what the pad's does. */
static bool pads_alike(const mil_operation *operation, const mil_operation *pad) {
    const mil_variable *given = mil_operand(pad, "constant_val");
    double value = given ? operand_number(pad, "constant_val", 0, NAN) : 0;
    if (!operand_is(pad, "mode", "constant") || operand_integer(operation, "ceil_mode", 0))
        return false;
    if (mil_operation_is(operation, "max_pool"))
        return value == -INFINITY;
    return value == 0 && (!operand_integer(operation, "exclude_padding_from_average", 0) ||
                          operand_is(operation, "pad_type", "valid"));
}

mil_variable *absorb_pad(rewriter *pass, const mil_operation *operation, const target *chip) {
    const mil_variable *x = mil_operand(operation, "x");
    const mil_operation *pad = x->producer;
    if (!pad || !pad->is_checked || !mil_operation_is(pad, "pad") || !pads_alike(operation, pad) ||
        mil_type_count(&mil_operand(pad, "x")->type) == 0 ||
        mil_operand(pad, "x")->type.shape[0] != x->type.shape[0] ||
        mil_operand(pad, "x")->type.shape[1] != x->type.shape[1])
        return NULL;
    int64_t amounts[2 * MIL_MAX_RANK];
    size_t count = 0;
    for (size_t axis = 2; axis < x->type.rank; axis++) {
        window_range window = operand_window(operation, axis);
        int64_t before = window.before + amount_of(pad, axis, false);
        int64_t after = window.after + amount_of(pad, axis, true);
        int64_t most = before > after ? before : after;
        if (most > TARGET_MOST_PADDING || most > (window.taps - 1) * window.dilation)
            return NULL;
        amounts[count++] = before;
        amounts[count++] = after;
    }
    bool is_average = mil_operation_is(operation, "avg_pool");
    return emit_like(pass, operation, &operation->outputs[0]->type,
                     OPERANDS({"x", mil_operand(pad, "x")},
                              {"pad", constant_integers(pass, amounts, count)},
                              {"pad_type", constant_string(pass, "custom")},
                              {"exclude_padding_from_average",
                               is_average ? constant_integer(pass, MIL_BOOL, false) : NULL}));
}

static mil_variable *emit_constant_edge(rewriter *pass, const mil_operation *pad,
                                        const mil_type *type) {
    mil_variable *given = mil_operand(pad, "constant_val");
    return emit_fill(pass, type,
                     given ? emit_reshape(pass, emit_cast(pass, given, MIL_FP16), &(mil_type){0})
                           : constant_number(pass, MIL_FP16, 0));
}

/* NULL if it cannot be made. */
static mil_variable *emit_edge(rewriter *pass, const mil_operation *pad, mil_variable *x,
                               size_t axis, bool is_after) {
    int64_t amount = amount_of(pad, axis, is_after);
    int64_t last = x->type.shape[axis] - 1;
    mil_type type = type_resized(x->type, axis, amount);
    if (operand_is(pad, "mode", "constant"))
        return emit_constant_edge(pass, pad, &type);
    bool reflects = operand_is(pad, "mode", "reflect");
    if (amount > TARGET_LONGEST_SIDE || (reflects && amount > last))
        return NULL;
    int64_t *places = arena_allocate(&pass->builder.program->arena, (size_t)amount, sizeof *places);
    for (int64_t i = 0; i < amount; i++) {
        int64_t depth = !reflects ? 0 : is_after ? i + 1 : amount - i;
        places[i] = is_after ? last - depth : depth;
    }
    return emit_gather(pass, x, axis, places, (size_t)amount);
}

mil_variable *rewrite_pad(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    const mil_variable *value = mil_operand(operation, "constant_val");
    if (x->type.dtype != MIL_FP16 || (value && !mil_is_constant(value)))
        return NULL;
    for (size_t axis = 0; axis < x->type.rank; axis++) {
        mil_variable *edges[2] = {NULL, NULL};
        for (int side = 0; side < 2; side++) {
            if (amount_of(operation, axis, side) == 0)
                continue;
            edges[side] = emit_edge(pass, operation, x, axis, side);
            if (!edges[side])
                return NULL;
        }
        piece_list list = {0};
        pieces_add(pass, &list, edges[0]);
        pieces_add(pass, &list, x);
        pieces_add(pass, &list, edges[1]);
        x = emit_concat(pass, &list, axis);
    }
    return x;
}
