/* Ops that pick elements along an axis: as slices where those are few, and else as a product with a
 * constant matrix. */
#include "daemon/import/excerpts/constants.h"
#include "daemon/import/rewrites/recipes.h"
#include "proto/base/half.h"

enum {
    MOST_RUNS = 12, /* More branches than this, meeting in one op, take seconds to compile. */
    LARGEST_MATRIX = 2048 * 2048
};

/* An infinity would meet the matrix's zeros, and a sum overflows at half of float16's range. */
mil_variable *emit_mix(rewriter *pass, mil_variable *matrix, mil_variable *x, size_t axis) {
    size_t rank = x->type.rank;
    mil_type result = type_resized(x->type, axis, matrix->type.shape[0]);
    x = emit_with_number(pass, "mul", emit_clip(pass, x, HALF_MAX), 0.5);
    if (rank == 1)
        x = emit_reshape(pass, x, SHAPE_OF(1, x->type.shape[0]));
    if (axis == rank - 1) {
        x = emit_reshape(pass, emit_matmul(pass, x, matrix, true), &result);
    } else {
        x = emit_matmul(pass, matrix, emit_swap(pass, x, axis, rank - 2), false);
        x = emit_swap(pass, x, axis, rank - 2);
    }
    return emit_with_number(pass, "mul", x, 2);
}

/* A row for each of `rows`, with 1 in each column that the comparison holds for. */
static mil_variable *emit_pattern(rewriter *pass, const char *comparison, mil_variable *rows,
                                  int64_t columns) {
    rows = emit_reshape(pass, rows, SHAPE_OF(rows->type.shape[0], 1));
    return emit_cast(pass, emit_comparison(pass, comparison, emit_counting(pass, columns), rows),
                     MIL_FP16);
}

/* The longest slice that the places start with. */
static slice_range first_run(const int64_t *places, size_t count) {
    slice_range run = {places[0], 1, count > 1 ? places[1] - places[0] : 1};
    while (run.stride > 0 && (size_t)run.count < count &&
           places[run.count] == run.start + run.count * run.stride)
        run.count++;
    return run;
}

static mil_variable *gather_by_matrix(rewriter *pass, mil_variable *x, size_t axis,
                                      const int64_t *places, size_t count) {
    int64_t lowest = places[0];
    int64_t highest = places[0];
    for (size_t i = 0; i < count; i++) {
        lowest = places[i] < lowest ? places[i] : lowest;
        highest = places[i] > highest ? places[i] : highest;
    }
    int64_t span = highest - lowest + 1;
    if (span > TARGET_LONGEST_SIDE || (int64_t)count > LARGEST_MATRIX / span)
        return NULL;
    mil_variable *rows = emit_binary(pass, "sub", constant_integers(pass, places, count),
                                     constant_integer(pass, MIL_INT32, lowest));
    return emit_mix(pass, emit_pattern(pass, "equal", rows, span),
                    emit_slice(pass, x, axis, lowest, span), axis);
}

mil_variable *emit_gather(rewriter *pass, mil_variable *x, size_t axis, const int64_t *places,
                          size_t count) {
    slice_range runs[MOST_RUNS];
    size_t run_count = 0;
    for (size_t done = 0; done < count; done += (size_t)runs[run_count++].count) {
        if (run_count == MOST_RUNS)
            return gather_by_matrix(pass, x, axis, places, count);
        runs[run_count] = first_run(places + done, count - done);
    }
    piece_list list = {0};
    for (size_t i = 0; i < run_count; i++)
        pieces_add(pass, &list, emit_strided(pass, x, axis, runs[i]));
    return emit_concat(pass, &list, axis);
}

static int64_t *new_places(rewriter *pass, size_t count) {
    return arena_allocate(&pass->builder.program->arena, count, sizeof(int64_t));
}

mil_variable *rewrite_gather(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    mil_variable *indices = mil_operand(operation, "indices");
    size_t count = mil_type_count(&indices->type);
    size_t axis = operand_axis(operation);
    error_info unknown;
    if (x->type.dtype != MIL_FP16 || !mil_is_constant(indices) || count > TARGET_MOST_CHANNELS ||
        operand_integer(operation, "batch_dims", 0) != 0 ||
        !constants_compute(pass->builder.program, pass->builder.function, indices, &unknown) ||
        !indices->value->data)
        return NULL;
    /* As in the cpu engine, which is left to deal with any index that is out of range. */
    bool wraps = !operand_integer(operation, "validate_indices", 0) &&
                 pass->builder.function->opset_version != 17;
    int64_t *places = new_places(pass, count);
    for (size_t i = 0; i < count; i++) {
        places[i] = mil_value_integer(indices->value, i);
        places[i] += wraps && places[i] < 0 ? x->type.shape[axis] : 0;
        if (places[i] < 0 || places[i] >= x->type.shape[axis])
            return NULL;
    }
    mil_variable *picked = emit_gather(pass, x, axis, places, count);
    return picked ? emit_reshape(pass, picked, &operation->outputs[0]->type) : NULL;
}

static mil_variable *emit_reversed(rewriter *pass, mil_variable *x, size_t axis,
                                   const target *chip) {
    int64_t size = x->type.shape[axis];
    if (size > 1 && target_verdict_on_name(chip, "reverse") == VERDICT_YES &&
        !mil_operation_is(pass->original, "reverse"))
        return rewrite_emit(
            pass, "reverse", &x->type,
            OPERANDS({"x", x}, {"axes", constant_integers(pass, &(int64_t){(int64_t)axis}, 1)}));
    if (size > TARGET_LONGEST_SIDE)
        return NULL;
    int64_t *places = new_places(pass, (size_t)size);
    for (int64_t i = 0; i < size; i++)
        places[i] = size - 1 - i;
    return emit_gather(pass, x, axis, places, (size_t)size);
}

mil_variable *rewrite_reverse(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    const mil_variable *axes = mil_operand(operation, "axes");
    size_t rank = x->type.rank;
    if (x->type.dtype != MIL_FP16)
        return NULL;
    for (size_t i = 0; x && i < (axes ? mil_type_count(&axes->type) : rank); i++) {
        int64_t axis = axes ? operand_integer(operation, "axes", i) : (int64_t)i;
        x = emit_reversed(pass, x, (size_t)(axis + (int64_t)rank) % rank, chip);
    }
    return x;
}

mil_variable *rewrite_cumsum(rewriter *pass, const mil_operation *operation, const target *chip) {
    static const char *const comparisons[2][2] = {{"less_equal", "less"},
                                                  {"greater_equal", "greater"}};
    mil_variable *x = mil_operand(operation, "x");
    size_t axis = operand_axis(operation);
    int64_t size = x->type.shape[axis];
    if (size > LARGEST_MATRIX / size)
        return NULL;
    const char *comparison = comparisons[operand_integer(operation, "reverse", 0) != 0]
                                        [operand_integer(operation, "exclusive", 0) != 0];
    return emit_mix(pass, emit_pattern(pass, comparison, emit_counting(pass, size), size), x, axis);
}

/* The M1 and M2 spoil large values in a slice that starts inside the last axis, so that axis moves
 * out of the way first. */
static mil_variable *emit_safe_slice(rewriter *pass, mil_variable *x, size_t axis,
                                     slice_range range, const target *chip) {
    size_t rank = x->type.rank;
    if (axis + 1 < rank || range.start == 0 || !target_spoils_slices(chip) ||
        x->type.shape[axis] > TARGET_LONGEST_SIDE)
        return emit_strided(pass, x, axis, range);
    if (rank > 1)
        return emit_swap(pass,
                         emit_strided(pass, emit_swap(pass, x, axis, axis - 1), axis - 1, range),
                         axis, axis - 1);
    x = emit_strided(pass, emit_reshape(pass, x, SHAPE_OF(x->type.shape[0], 1)), 0, range);
    return emit_reshape(pass, x, SHAPE_OF(range.count));
}

static bool is_made_of_tiles(const mil_variable *x) {
    return x->producer && x->producer->origin && mil_operation_is(x->producer, "concat") &&
           (size_from_end(x, 1) > TARGET_LONGEST_SIDE || size_from_end(x, 2) > TARGET_LONGEST_SIDE);
}

mil_variable *rewrite_slice(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    size_t rank = x->type.rank;
    bool is_worth_it = is_made_of_tiles(x) && !operation->origin;
    for (size_t axis = 0; axis < rank; axis++) {
        slice_range range = operand_range(operation, axis);
        if (range.start == MIL_UNKNOWN || range.count == MIL_UNKNOWN)
            return NULL;
        is_worth_it |= range.stride < 0 ||
                       (axis == rank - 1 && range.start > 0 && target_spoils_slices(chip) &&
                        x->type.shape[axis] <= TARGET_LONGEST_SIDE);
    }
    if (!is_worth_it || x->type.dtype != MIL_FP16)
        return NULL;
    for (size_t axis = 0; x && axis < rank; axis++) {
        slice_range range = operand_range(operation, axis);
        bool is_backward = range.stride < 0;
        if (is_backward)
            range = (slice_range){range.start + (range.count - 1) * range.stride, range.count,
                                  -range.stride};
        x = emit_safe_slice(pass, x, axis, range, chip);
        x = is_backward ? emit_reversed(pass, x, axis, chip) : x;
    }
    return x ? emit_reshape(pass, x, &operation->outputs[0]->type) : NULL;
}

mil_variable *rewrite_split(rewriter *pass, const mil_operation *operation, const target *chip) {
    size_t axis = operand_axis(operation);
    mil_variable *piece = NULL;
    int64_t start = 0;
    for (size_t i = 0; i < operation->output_count; i++) {
        int64_t count = operation->outputs[i]->type.shape[axis];
        piece = emit_slice(pass, mil_operand(operation, "x"), axis, start, count);
        rewrite_replace(pass, operation->outputs[i], piece);
        start += count;
    }
    return piece;
}

mil_variable *rewrite_crop(rewriter *pass, const mil_operation *operation, const target *chip) {
    const mil_variable *result = operation->outputs[0];
    size_t rank = result->type.rank;
    mil_variable *rows =
        emit_slice(pass, mil_operand(operation, "x"), rank - 2,
                   operand_integer(operation, "crop_height", 0), size_from_end(result, 2));
    return emit_slice(pass, rows, rank - 1, operand_integer(operation, "crop_width", 0),
                      size_from_end(result, 1));
}
