/* Ops past a size limit, cut into tiles. Where the whole of a result is too long for the Neural
 * Engine, its `concat` goes to the CPU, unless the next op is tiled too and takes the tiles. */
#include "daemon/import/rewrites/recipes.h"

enum {
    MOST_TILES = 64,
    ROW_ELEMENTS = 32, /* Rows of a multiple of this need no padding. */
    SUMMED = MIL_MAX_RANK
};

/* The length of all tiles but the last, which are as few and as even as they can be. */
static int64_t tile_length(int64_t length, int64_t limit) {
    int64_t count = (length + limit - 1) / limit;
    int64_t even = (length + count - 1) / count;
    int64_t aligned = (even + ROW_ELEMENTS - 1) / ROW_ELEMENTS * ROW_ELEMENTS;
    return aligned <= limit ? aligned : even;
}

static int64_t least(int64_t first, int64_t second) {
    return first < second ? first : second;
}

/* An operand that is cut along an axis, counted from its end. */
typedef struct {
    const char *name;
    size_t distance;
} operand_cut;

/* Cuts up to three operands alike. The tiles of the result are joined along an axis, or SUMMED. */
static mil_variable *tile(rewriter *pass, const mil_operation *operation, const operand_cut cuts[3],
                          int64_t length, int64_t limit, size_t axis) {
    if (length > limit * MOST_TILES)
        return NULL;
    piece_list list = {0};
    mil_variable *total = NULL;
    for (int64_t start = 0, step = tile_length(length, limit); start < length; start += step) {
        int64_t count = least(step, length - start);
        operand changes[5] = {{0}};
        size_t used = 0;
        for (const operand_cut *cut = cuts; cut < cuts + 3 && cut->name; cut++) {
            mil_variable *whole = mil_operand(operation, cut->name);
            if (size_from_end(whole, cut->distance) == length)
                changes[used++] =
                    (operand){cut->name, emit_slice(pass, whole, whole->type.rank - cut->distance,
                                                    start, count)};
        }
        if (axis == SUMMED && start > 0)
            changes[used] = (operand){"bias", NULL};
        mil_type type = operation->outputs[0]->type;
        type = axis == SUMMED ? type : type_resized(type, axis, count);
        mil_variable *piece = emit_like(pass, operation, &type, changes);
        if (axis == SUMMED)
            total = emit_sum(pass, total, piece);
        pieces_add(pass, &list, piece);
    }
    return axis == SUMMED ? total : emit_concat(pass, &list, axis);
}

#define CUTS(...) ((const operand_cut[3]){__VA_ARGS__})

static mil_type merge_first_axes(mil_type type) {
    type.shape[1] *= type.shape[0];
    for (size_t axis = 1; axis < type.rank; axis++)
        type.shape[axis - 1] = type.shape[axis];
    type.rank--;
    return type;
}

/* For a result of rank 5. Each factor must have both of its first two axes, or neither. */
static mil_variable *lower_rank(rewriter *pass, const mil_operation *operation) {
    const mil_type *result = &operation->outputs[0]->type;
    operand changes[] = {
        {"x", mil_operand(operation, "x")}, {"y", mil_operand(operation, "y")}, {0}};
    for (operand *factor = changes; factor->variable; factor++) {
        int64_t batches = size_from_end(factor->variable, 5) * size_from_end(factor->variable, 4);
        if (batches != 1 && batches != result->shape[0] * result->shape[1])
            return NULL;
        if (factor->variable->type.rank < TARGET_MOST_RANK)
            continue;
        mil_type merged = merge_first_axes(factor->variable->type);
        factor->variable = emit_reshape(pass, factor->variable, &merged);
    }
    mil_type merged = merge_first_axes(*result);
    return emit_reshape(pass, emit_like(pass, operation, &merged, changes), result);
}

static mil_variable *transpose_weights(rewriter *pass, const mil_operation *operation) {
    mil_variable *y = mil_operand(operation, "y");
    const mil_type *result = &operation->outputs[0]->type;
    mil_type type = *result;
    if (y->type.rank == 1) {
        y = emit_reshape(pass, y, SHAPE_OF(1, y->type.shape[0]));
        type.shape[type.rank++] = 1;
    } else {
        y = emit_swap(pass, y, y->type.rank - 2, y->type.rank - 1);
    }
    mil_variable *yes = constant_integer(pass, MIL_BOOL, true);
    return emit_reshape(
        pass, emit_like(pass, operation, &type, OPERANDS({"y", y}, {"transpose_y", yes})), result);
}

mil_variable *rewrite_product(rewriter *pass, const mil_operation *operation, const target *chip) {
    const mil_variable *result = operation->outputs[0];
    bool is_linear = mil_operation_is(operation, "linear");
    const char *right = is_linear ? "weight" : "y";
    const mil_variable *x = mil_operand(operation, "x");
    const mil_variable *y = mil_operand(operation, right);
    bool flips_x = operand_integer(operation, "transpose_x", 0);
    bool flips_y = is_linear || operand_integer(operation, "transpose_y", 0);
    size_t rank = result->type.rank;
    if (rank == TARGET_MOST_RANK)
        return x->type.rank > 1 && y->type.rank > 1 ? lower_rank(pass, operation) : NULL;
    if (mil_is_constant(y) && (!flips_y || y->type.rank == 1))
        return transpose_weights(pass, operation);
    if (!is_linear && (x->type.rank < 2 || y->type.rank < 2))
        return NULL;
    int64_t depth = size_from_end(y, flips_y ? 1 : 2);
    if (size_from_end(result, 1) > TARGET_LONGEST_SIDE)
        return tile(pass, operation, CUTS({right, flips_y ? 2 : 1}, {"bias", 1}),
                    size_from_end(result, 1), TARGET_LONGEST_SIDE, rank - 1);
    if (size_from_end(result, 2) > TARGET_LONGEST_SIDE)
        return tile(pass, operation, CUTS({"x", flips_x ? 1 : 2}), size_from_end(result, 2),
                    TARGET_LONGEST_SIDE, rank - 2);
    if (depth > TARGET_LONGEST_SIDE)
        return tile(pass, operation, CUTS({"x", flips_x ? 2 : 1}, {right, flips_y ? 1 : 2}), depth,
                    TARGET_LONGEST_SIDE, SUMMED);
    return NULL;
}

/* Some outputs of a convolution along one axis, from some of its taps. */
typedef struct {
    size_t axis;
    int64_t first_output;
    int64_t outputs;
    int64_t first_tap;
    int64_t taps;
} window_piece;

/* The op's `pad`, with none along that axis. */
static mil_variable *emit_other_padding(rewriter *pass, const mil_operation *operation,
                                        size_t axis) {
    int64_t pads[2 * MIL_MAX_RANK];
    size_t count = 0;
    for (size_t other = 2; other < operation->outputs[0]->type.rank; other++) {
        window_range window = other == axis ? (window_range){0} : operand_window(operation, other);
        pads[count++] = window.before;
        pads[count++] = window.after;
    }
    return constant_integers(pass, pads, count);
}

/* `x` has its padding along the piece's axis joined on. */
static mil_variable *emit_window_piece(rewriter *pass, const mil_operation *operation,
                                       mil_variable *x, window_piece piece) {
    int64_t dilations[MIL_MAX_RANK];
    size_t count = x->type.rank - 2;
    for (size_t i = 0; i < count; i++) {
        bool has_one_tap = i + 2 == piece.axis && piece.taps == 1;
        dilations[i] = has_one_tap ? 1 : operand_window(operation, i + 2).dilation;
    }
    window_range window = operand_window(operation, piece.axis);
    int64_t start = piece.first_output * window.stride + piece.first_tap * window.dilation;
    int64_t span = (piece.outputs - 1) * window.stride + (piece.taps - 1) * window.dilation + 1;
    mil_variable *weight = mil_operand(operation, "weight");
    mil_type type = type_resized(operation->outputs[0]->type, piece.axis, piece.outputs);
    x = emit_slice(pass, x, piece.axis, start, span);
    weight = emit_slice(pass, weight, piece.axis, piece.first_tap, piece.taps);
    return emit_like(pass, operation, &type,
                     OPERANDS({"x", x}, {"weight", weight},
                              {"bias", piece.first_tap ? NULL : mil_operand(operation, "bias")},
                              {"pad_type", constant_string(pass, "custom")},
                              {"pad", emit_other_padding(pass, operation, piece.axis)},
                              {"dilations", constant_integers(pass, dilations, count)}));
}

static mil_variable *emit_padded(rewriter *pass, mil_variable *x, size_t axis,
                                 window_range window) {
    mil_variable *zero = constant_number(pass, MIL_FP16, 0);
    mil_type before = type_resized(x->type, axis, window.before);
    mil_type after = type_resized(x->type, axis, window.after);
    piece_list list = {0};
    pieces_add(pass, &list, window.before ? emit_fill(pass, &before, zero) : NULL);
    for (int64_t start = 0; start < x->type.shape[axis]; start += TARGET_LONGEST_SIDE) {
        int64_t count = least(TARGET_LONGEST_SIDE, x->type.shape[axis] - start);
        pieces_add(pass, &list, emit_slice(pass, x, axis, start, count));
    }
    pieces_add(pass, &list, window.after ? emit_fill(pass, &after, zero) : NULL);
    return emit_concat(pass, &list, axis);
}

/* Adds up narrower kernels, and joins shorter stretches of the output. */
static mil_variable *cut_window(rewriter *pass, const mil_operation *operation, size_t axis,
                                int64_t most_taps) {
    window_range window = operand_window(operation, axis);
    int64_t outputs = operation->outputs[0]->type.shape[axis];
    int64_t taps = tile_length(window.taps, most_taps);
    int64_t room = TARGET_LONGEST_SIDE - (least(taps, window.taps) - 1) * window.dilation - 1;
    int64_t stretch = tile_length(outputs, room / window.stride + 1);
    if (window.taps > taps * MOST_TILES || outputs > stretch * MOST_TILES)
        return NULL;
    mil_variable *x = emit_padded(pass, mil_operand(operation, "x"), axis, window);
    piece_list list = {0};
    for (int64_t output = 0; output < outputs; output += stretch) {
        mil_variable *total = NULL;
        for (int64_t tap = 0; tap < window.taps; tap += taps) {
            window_piece piece = {axis, output, least(stretch, outputs - output), tap,
                                  least(taps, window.taps - tap)};
            total = emit_sum(pass, total, emit_window_piece(pass, operation, x, piece));
        }
        pieces_add(pass, &list, total);
    }
    return emit_concat(pass, &list, axis);
}

mil_variable *rewrite_convolution(rewriter *pass, const mil_operation *operation,
                                  const target *chip) {
    const mil_type *x = &mil_operand(operation, "x")->type;
    const mil_type *result = &operation->outputs[0]->type;
    size_t rank = x->rank;
    if (rank > TARGET_MOST_PRODUCT_RANK)
        return NULL;
    for (size_t axis = rank; axis-- > 2;) {
        window_range window = operand_window(operation, axis);
        bool is_dilated = window.dilation > TARGET_MOST_DILATION;
        int64_t most_taps = is_dilated ? 1 : target_most_taps(chip, axis == rank - 1);
        if (is_dilated || window.taps > most_taps || x->shape[axis] > TARGET_LONGEST_SIDE ||
            result->shape[axis] > TARGET_LONGEST_SIDE)
            return cut_window(pass, operation, axis, most_taps);
    }
    if (operand_integer(operation, "groups", 0) != 1)
        return NULL;
    int64_t most_outputs = rank == 3 ? TARGET_LONGEST_SIDE : TARGET_MOST_CONV_OUTPUTS;
    if (result->shape[1] > most_outputs)
        return tile(pass, operation, CUTS({"weight", rank}, {"bias", 1}), result->shape[1],
                    most_outputs, 1);
    if (x->shape[1] > TARGET_MOST_CONV_INPUTS)
        return tile(pass, operation, CUTS({"x", rank - 1}, {"weight", rank - 1}), x->shape[1],
                    TARGET_MOST_CONV_INPUTS, SUMMED);
    return NULL;
}

/* What some taps of a transposed convolution add to its result, or NULL if they miss it. */
static mil_variable *emit_spread_taps(rewriter *pass, const mil_operation *operation, size_t axis,
                                      int64_t first_tap, int64_t taps) {
    const mil_type *result = &operation->outputs[0]->type;
    window_range window = operand_window(operation, axis);
    int64_t length = (mil_operand(operation, "x")->type.shape[axis] - 1) * window.stride +
                     (taps - 1) * window.dilation + 1;
    int64_t offset = first_tap * window.dilation - window.before;
    int64_t start = offset > 0 ? offset : 0;
    int64_t end = least(offset + length, result->shape[axis]);
    if (start >= end)
        return NULL;
    mil_type type = type_resized(*result, axis, length);
    operand changes[] = {
        {"weight", emit_slice(pass, mil_operand(operation, "weight"), axis, first_tap, taps)},
        {"output_shape", constant_integers(pass, type.shape, type.rank)},
        {"pad", emit_other_padding(pass, operation, axis)},
        {"pad_type", constant_string(pass, "custom")},
        {"bias", NULL},
        {0},
    };
    mil_variable *spread = emit_like(pass, operation, &type, changes);
    return emit_padded(pass, emit_slice(pass, spread, axis, start - offset, end - start), axis,
                       (window_range){.before = start, .after = result->shape[axis] - end});
}

mil_variable *rewrite_transposed_convolution(rewriter *pass, const mil_operation *operation,
                                             const target *chip) {
    const mil_variable *result = operation->outputs[0];
    size_t last = result->type.rank - 1;
    size_t axis = operand_window(operation, last).taps > target_most_taps(chip, true) ? last : 2;
    int64_t all_taps = operand_window(operation, axis).taps;
    int64_t taps = tile_length(all_taps, target_most_taps(chip, axis == last));
    if (taps >= all_taps || all_taps > taps * MOST_TILES || last >= TARGET_MOST_PRODUCT_RANK ||
        result->type.shape[axis] > TARGET_LONGEST_SIDE ||
        !(operand_is(operation, "pad_type", "valid") ||
          operand_is(operation, "pad_type", "custom")))
        return NULL;
    mil_variable *total = NULL;
    for (int64_t tap = 0; tap < all_taps; tap += taps) {
        mil_variable *term =
            emit_spread_taps(pass, operation, axis, tap, least(taps, all_taps - tap));
        total = term ? emit_sum(pass, total, term) : total;
    }
    mil_variable *bias = mil_operand(operation, "bias");
    return total && bias ? emit_sum(pass, total, emit_by_channel(pass, bias, result)) : total;
}

/* Each tile's sum is divided by their number, so that the total stays within float16. */
mil_variable *rewrite_softmax(rewriter *pass, const mil_operation *operation, const target *chip) {
    mil_variable *x = mil_operand(operation, "x");
    size_t axis = operand_axis(operation);
    int64_t length = x->type.shape[axis];
    int64_t step = tile_length(length, TARGET_LONGEST_SIDE);
    if (length <= TARGET_LONGEST_SOFTMAX || length > step * MOST_TILES)
        return NULL;
    piece_list tiles = {0};
    mil_variable *peak = NULL;
    for (int64_t start = 0; start < length; start += step) {
        mil_variable *piece = emit_slice(pass, x, axis, start, least(step, length - start));
        peak = emit_binary(pass, "maximum", emit_reduce(pass, "reduce_max", piece, axis), peak);
        pieces_add(pass, &tiles, piece);
    }
    mil_variable *share =
        tiles.count > 1 ? constant_number(pass, MIL_FP16, 1.0 / (double)tiles.count) : NULL;
    mil_variable *total = NULL;
    for (size_t i = 0; i < tiles.count; i++) {
        tiles.pieces[i] = emit_unary(pass, "exp", emit_binary(pass, "sub", tiles.pieces[i], peak));
        mil_variable *sum = emit_reduce(pass, "reduce_sum", tiles.pieces[i], axis);
        total = emit_sum(pass, total, emit_binary(pass, "mul", sum, share));
    }
    for (size_t i = 0; i < tiles.count; i++)
        tiles.pieces[i] =
            emit_binary(pass, "mul", emit_binary(pass, "real_div", tiles.pieces[i], total), share);
    return emit_concat(pass, &tiles, axis);
}

static bool is_tiled(const mil_variable *variable) {
    const mil_operation *maker = variable ? variable->producer : NULL;
    return maker && maker->origin && mil_operation_is(maker, "concat");
}

mil_variable *tile_elementwise(rewriter *pass, const mil_operation *operation, const target *chip) {
    const mil_variable *result = operation->outputs[0];
    bool is_elementwise = operation_is_unary(operation) ||
                          operation_among(operation, " add maximum minimum mul pow real_div sub ");
    if (!is_elementwise || target_verdict(chip, operation) != VERDICT_YES ||
        !(is_tiled(mil_operand(operation, "x")) || is_tiled(mil_operand(operation, "y"))))
        return NULL;
    for (size_t distance = 1; distance <= 2; distance++) {
        int64_t length = size_from_end(result, distance);
        if (length > TARGET_LONGEST_SIDE)
            return tile(pass, operation, CUTS({"x", distance}, {"y", distance}), length,
                        TARGET_LONGEST_SIDE, result->type.rank - distance);
    }
    return NULL;
}
