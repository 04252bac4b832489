/* Writes into part of a tensor, such as a cache of keys and values.
 *
 * Where the place is known only when the program runs, the CPU turns it into a small matrix of ones
 * and zeros. That depends on nothing but the place, so it is made before the ANE starts, and the
 * ANE then spreads the update with it and blends that in. */
#include "daemon/import/rewrites/recipes.h"

enum {
    LARGEST_PLACEMENT = 1 << 22
};

/* An update, spread along some axes, and where it is to be written. */
typedef struct {
    mil_variable *values;
    mil_variable *mask; /* NULL: everywhere. */
} spread_update;

/* `placement` has a column for each row of the update, with 1 where that goes along the axis. */
static void spread(rewriter *pass, spread_update *update, mil_variable *placement, size_t axis) {
    mil_type line = update->values->type;
    for (size_t i = 0; i < line.rank; i++)
        line.shape[i] = i == axis ? placement->type.shape[0] : 1;
    mil_variable *mask = placement;
    if (placement->type.shape[1] > 1) {
        mask = emit_reduce(pass, "reduce_max", placement, 1);
        update->values = emit_mix(pass, placement, update->values, axis);
    }
    update->mask = emit_binary(pass, "mul", emit_reshape(pass, mask, &line), update->mask);
}

/* One element of a vector. If that was joined, the piece itself, which other layers share. */
static mil_variable *emit_element(rewriter *pass, mil_variable *vector, size_t index) {
    vector = piece_holding(vector, &index);
    vector = emit_reshape(pass, vector, SHAPE_OF((int64_t)mil_type_count(&vector->type)));
    return emit_slice(pass, vector, 0, (int64_t)index, 1);
}

/* The slice of the counting numbers fails an eval whose place is outside, as the update would. */
static mil_variable *emit_placement(rewriter *pass, mil_variable *begin, int64_t size,
                                    int64_t count) {
    mil_variable *all = emit_counting(pass, size);
    mil_type type = type_resized(all->type, 0, count);
    mil_variable *taken = rewrite_emit(
        pass, "slice_by_size", &type,
        OPERANDS({"x", all}, {"begin", begin}, {"size", constant_integers(pass, &count, 1)}));
    mil_variable *column = emit_reshape(pass, all, SHAPE_OF(size, 1));
    return emit_cast(pass, emit_comparison(pass, "equal", column, taken), MIL_FP16);
}

static mil_variable *write_moving(rewriter *pass, const mil_operation *operation, mil_variable *x,
                                  mil_variable *values) {
    spread_update update = {values, NULL};
    for (size_t axis = 0; axis < x->type.rank; axis++) {
        int64_t count = values->type.shape[axis];
        if (count == x->type.shape[axis])
            continue;
        mil_variable *begin = emit_element(pass, mil_operand(operation, "begin"), axis);
        spread(pass, &update, emit_placement(pass, begin, x->type.shape[axis], count), axis);
    }
    return update.mask ? emit_blend(pass, update.mask, update.values, x) : values;
}

/* Narrows x along each axis whose place is fixed, writes there, and joins the rest back on. */
static mil_variable *write_from(rewriter *pass, const mil_operation *operation, mil_variable *x,
                                mil_variable *values, size_t axis) {
    if (axis == x->type.rank)
        return write_moving(pass, operation, x, values);
    int64_t start = operand_range(operation, axis).start;
    int64_t count = values->type.shape[axis];
    int64_t rest = x->type.shape[axis] - start - count;
    if (start == MIL_UNKNOWN)
        return write_from(pass, operation, x, values, axis + 1);
    mil_variable *inner = emit_slice(pass, x, axis, start, count);
    piece_list list = {0};
    pieces_add(pass, &list, start > 0 ? emit_slice(pass, x, axis, 0, start) : NULL);
    pieces_add(pass, &list, write_from(pass, operation, inner, values, axis + 1));
    pieces_add(pass, &list, rest > 0 ? emit_slice(pass, x, axis, start + count, rest) : NULL);
    return emit_concat(pass, &list, axis);
}

mil_variable *rewrite_slice_update(rewriter *pass, const mil_operation *operation,
                                   const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    mil_variable *values = mil_operand(operation, "update");
    mil_type box = x->type;
    for (size_t axis = 0, next = 0; axis < box.rank; axis++) {
        bool is_squeezed = operand_integer(operation, "squeeze_mask", axis);
        box.shape[axis] = is_squeezed ? 1 : values->type.shape[next++];
        slice_range range = operand_range(operation, axis);
        int64_t size = x->type.shape[axis];
        bool fits = range.start == MIL_UNKNOWN
                        ? box.shape[axis] == size || box.shape[axis] * size <= LARGEST_PLACEMENT
                        : range.start + box.shape[axis] <= size;
        if (range.stride != 1 || !fits)
            return NULL;
    }
    if (x->type.dtype != MIL_FP16 || mil_operand(operation, "begin")->type.rank != 1)
        return NULL;
    return write_from(pass, operation, x, emit_reshape(pass, values, &box), 0);
}

/* The CPU scatters the rows of an identity matrix, so odd indices mean what they did. */
mil_variable *rewrite_scatter(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *data = mil_operand(operation, "data");
    mil_variable *indices = mil_operand(operation, "indices");
    spread_update update = {mil_operand(operation, "updates"), NULL};
    size_t axis = operand_axis(operation);
    int64_t size = data->type.shape[axis];
    int64_t count = size_from_end(indices, 1);
    if (data->type.dtype != MIL_FP16 || !operand_is(operation, "mode", "update") ||
        indices->type.rank != 1 || count * size > LARGEST_PLACEMENT ||
        (mil_is_constant(data) && mil_is_constant(update.values)))
        return NULL;
    mil_variable *rows = emit_counting(pass, count);
    mil_variable *identity = emit_cast(
        pass, emit_comparison(pass, "equal", emit_reshape(pass, rows, SHAPE_OF(count, 1)), rows),
        MIL_FP16);
    mil_variable *zeros =
        emit_fill(pass, SHAPE_OF(size, count), constant_number(pass, MIL_FP16, 0));
    mil_variable *placement = emit_like(pass, operation, &zeros->type,
                                        OPERANDS({"data", zeros}, {"updates", identity},
                                                 {"axis", constant_integer(pass, MIL_INT32, 0)}));
    spread(pass, &update, placement, axis);
    return emit_blend(pass, update.mask, update.values, data);
}
