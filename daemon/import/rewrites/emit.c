#include "daemon/import/rewrites/emit.h"

#include <assert.h>
#include <string.h>

#include "daemon/import/target/target.h"

enum {
    MOST_PIECES_SEEN_THROUGH = 64
};

mil_variable *emit_unary(rewriter *pass, const char *name, mil_variable *x) {
    return rewrite_emit(pass, name, &x->type, OPERANDS({"x", x}));
}

static mil_type broadcast_type(const mil_variable *x, const mil_variable *y) {
    mil_type type = x->type;
    type.rank = x->type.rank > y->type.rank ? x->type.rank : y->type.rank;
    for (size_t distance = 1; distance <= type.rank; distance++) {
        int64_t size = size_from_end(x, distance);
        type.shape[type.rank - distance] = size == 1 ? size_from_end(y, distance) : size;
    }
    return type;
}

mil_variable *emit_binary(rewriter *pass, const char *name, mil_variable *x, mil_variable *y) {
    if (!y)
        return x;
    mil_type type = broadcast_type(x, y);
    return rewrite_emit(pass, name, &type, OPERANDS({"x", x}, {"y", y}));
}

mil_variable *emit_with_number(rewriter *pass, const char *name, mil_variable *x, double y) {
    return emit_binary(pass, name, x, constant_number(pass, x->type.dtype, y));
}

mil_variable *emit_comparison(rewriter *pass, const char *name, mil_variable *x, mil_variable *y) {
    mil_variable *result = emit_binary(pass, name, x, y);
    result->type.dtype = MIL_BOOL;
    return result;
}

mil_variable *emit_sum(rewriter *pass, mil_variable *total, mil_variable *term) {
    return total ? emit_binary(pass, "add", total, term) : term;
}

mil_variable *emit_clip(rewriter *pass, mil_variable *x, double bound) {
    return rewrite_emit(pass, "clip", &x->type,
                        OPERANDS({"x", x}, {"alpha", constant_number(pass, x->type.dtype, -bound)},
                                 {"beta", constant_number(pass, x->type.dtype, bound)}));
}

mil_variable *emit_cast(rewriter *pass, mil_variable *x, mil_dtype dtype) {
    mil_type type = x->type;
    type.dtype = dtype;
    if (x->type.dtype == dtype)
        return x;
    return rewrite_emit(
        pass, "cast", &type,
        OPERANDS({"x", x}, {"dtype", constant_string(pass, mil_dtype_name(dtype))}));
}

mil_variable *emit_fill(rewriter *pass, const mil_type *like, mil_variable *value) {
    mil_type type = *like;
    type.dtype = value->type.dtype;
    return rewrite_emit(
        pass, "fill", &type,
        OPERANDS({"shape", constant_integers(pass, type.shape, type.rank)}, {"value", value}));
}

mil_variable *emit_counting(rewriter *pass, int64_t count) {
    return rewrite_emit(pass, "range_1d", &(mil_type){.dtype = MIL_INT32, .rank = 1, {count}},
                        OPERANDS({"start", constant_integer(pass, MIL_INT32, 0)},
                                 {"end", constant_integer(pass, MIL_INT32, count)},
                                 {"step", constant_integer(pass, MIL_INT32, 1)}));
}

mil_variable *emit_reduce(rewriter *pass, const char *name, mil_variable *x, size_t axis) {
    mil_type type = type_resized(x->type, axis, 1);
    return rewrite_emit(pass, name, &type,
                        OPERANDS({"x", x},
                                 {"axes", constant_integers(pass, &(int64_t){(int64_t)axis}, 1)},
                                 {"keep_dims", constant_integer(pass, MIL_BOOL, true)}));
}

mil_variable *emit_matmul(rewriter *pass, mil_variable *x, mil_variable *y, bool transpose_y) {
    mil_type type = broadcast_type(x, y);
    type.shape[type.rank - 2] = size_from_end(x, 2);
    type.shape[type.rank - 1] = size_from_end(y, transpose_y ? 2 : 1);
    return rewrite_emit(pass, "matmul", &type,
                        OPERANDS({"x", x}, {"y", y},
                                 {"transpose_x", constant_integer(pass, MIL_BOOL, false)},
                                 {"transpose_y", constant_integer(pass, MIL_BOOL, transpose_y)}));
}

mil_variable *emit_reshape(rewriter *pass, mil_variable *x, const mil_type *like) {
    mil_type type = *like;
    type.dtype = x->type.dtype;
    if (mil_type_equal(&type, &x->type))
        return x;
    if (type.rank == 0)
        return rewrite_emit(pass, "squeeze", &type, OPERANDS({"x", x}));
    return rewrite_emit(
        pass, "reshape", &type,
        OPERANDS({"x", x}, {"shape", constant_integers(pass, type.shape, type.rank)}));
}

mil_variable *emit_by_channel(rewriter *pass, mil_variable *vector, const mil_variable *image) {
    mil_type type = image->type;
    for (size_t axis = 0; axis < type.rank; axis++)
        type.shape[axis] = axis == 1 ? (int64_t)mil_type_count(&vector->type) : 1;
    return emit_reshape(pass, vector, &type);
}

mil_variable *emit_swap(rewriter *pass, mil_variable *x, size_t first, size_t second) {
    if (first == second)
        return x;
    mil_type type = x->type;
    int64_t order[MIL_MAX_RANK];
    for (size_t axis = 0; axis < type.rank; axis++) {
        order[axis] = (int64_t)(axis == first ? second : axis == second ? first : axis);
        type.shape[axis] = x->type.shape[order[axis]];
    }
    return rewrite_emit(pass, "transpose", &type,
                        OPERANDS({"x", x}, {"perm", constant_integers(pass, order, type.rank)}));
}

/* The tiles of a tensor that is too long for the Neural Engine, if it was joined from them. */
static const mil_argument *tiles_of(const mil_variable *x, size_t axis) {
    const mil_argument *tiles =
        x->type.shape[axis] > TARGET_LONGEST_SIDE ? pieces_along(x, axis) : NULL;
    return tiles && tiles->count <= MOST_PIECES_SEEN_THROUGH ? tiles : NULL;
}

static mil_variable *emit_plain_slice(rewriter *pass, mil_variable *x, size_t axis, int64_t start,
                                      int64_t count) {
    if (count == x->type.shape[axis])
        return x;
    mil_type type = type_resized(x->type, axis, count);
    int64_t begin[MIL_MAX_RANK] = {0};
    begin[axis] = start;
    return rewrite_emit(pass, "slice_by_size", &type,
                        OPERANDS({"x", x}, {"begin", constant_integers(pass, begin, type.rank)},
                                 {"size", constant_integers(pass, type.shape, type.rank)}));
}

mil_variable *emit_slice(rewriter *pass, mil_variable *x, size_t axis, int64_t start,
                         int64_t count) {
    const mil_argument *tiles = count < x->type.shape[axis] ? tiles_of(x, axis) : NULL;
    if (!tiles)
        return emit_plain_slice(pass, x, axis, start, count);
    piece_list list = {0};
    for (size_t i = 0; i < tiles->count; start -= tiles->variables[i++]->type.shape[axis]) {
        int64_t size = tiles->variables[i]->type.shape[axis];
        int64_t first = start > 0 ? start : 0;
        int64_t end = start + count < size ? start + count : size;
        if (first < end)
            pieces_add(pass, &list,
                       emit_plain_slice(pass, tiles->variables[i], axis, first, end - first));
    }
    return emit_concat(pass, &list, axis);
}

mil_variable *emit_strided(rewriter *pass, mil_variable *x, size_t axis, slice_range range) {
    if (range.stride == 1 || range.count == 1)
        return emit_slice(pass, x, axis, range.start, range.count);
    mil_type type = type_resized(x->type, axis, range.count);
    mil_type ends = type_resized(x->type, axis, range.start + (range.count - 1) * range.stride + 1);
    int64_t begin[MIL_MAX_RANK];
    int64_t strides[MIL_MAX_RANK];
    for (size_t i = 0; i < type.rank; i++) {
        begin[i] = i == axis ? range.start : 0;
        strides[i] = i == axis ? range.stride : 1;
    }
    return rewrite_emit(pass, "slice_by_index", &type,
                        OPERANDS({"x", x}, {"begin", constant_integers(pass, begin, type.rank)},
                                 {"end", constant_integers(pass, ends.shape, type.rank)},
                                 {"stride", constant_integers(pass, strides, type.rank)}));
}

void pieces_add(rewriter *pass, piece_list *list, mil_variable *piece) {
    if (piece)
        ARENA_APPEND(&pass->builder.program->arena, list->pieces, list->count, piece);
}

mil_variable *emit_concat(rewriter *pass, const piece_list *list, size_t axis) {
    assert(list->count > 0 && list->pieces);
    if (list->count == 1)
        return list->pieces[0];
    mil_variable *joined =
        rewrite_emit(pass, "concat", &list->pieces[0]->type,
                     OPERANDS({"axis", constant_integer(pass, MIL_INT32, (int64_t)axis)},
                              {"interleave", constant_integer(pass, MIL_BOOL, false)},
                              {"values", list->pieces[0]}));
    for (size_t i = 1; i < list->count; i++) {
        mil_bind(&pass->builder, mil_find_argument(joined->producer, "values"), list->pieces[i]);
        joined->type.shape[axis] += list->pieces[i]->type.shape[axis];
        joined->is_derived &= mil_is_constant(list->pieces[i]);
    }
    return joined;
}

static bool is_changed(const operand *changes, const char *name) {
    while (changes->name && strcmp(changes->name, name) != 0)
        changes++;
    return changes->name;
}

mil_variable *emit_like(rewriter *pass, const mil_operation *operation, const mil_type *type,
                        const operand *changes) {
    mil_variable *result = rewrite_emit(pass, operation->name, type, changes);
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *given = &operation->arguments[i];
        if (is_changed(changes, given->name))
            continue;
        mil_argument *argument = mil_add_argument(&pass->builder, result->producer, given->name);
        for (size_t j = 0; j < given->count; j++)
            mil_bind(&pass->builder, argument, given->variables[j]);
    }
    result->is_derived = mil_reads_only_constants(result->producer);
    return result;
}
