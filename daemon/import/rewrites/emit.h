/* Writes common ops, and works out the types of their results. */
#pragma once

#include "daemon/import/passes/operands.h"
#include "daemon/import/passes/rewrite.h"

mil_variable *emit_unary(rewriter *pass, const char *name, mil_variable *x);

/* The operands broadcast. With a NULL `y`, this is just `x`. */
mil_variable *emit_binary(rewriter *pass, const char *name, mil_variable *x, mil_variable *y);
mil_variable *emit_with_number(rewriter *pass, const char *name, mil_variable *x, double y);
mil_variable *emit_comparison(rewriter *pass, const char *name, mil_variable *x, mil_variable *y);

/* A running total, which starts as NULL. */
mil_variable *emit_sum(rewriter *pass, mil_variable *total, mil_variable *term);

mil_variable *emit_clip(rewriter *pass, mil_variable *x, double bound);
mil_variable *emit_cast(rewriter *pass, mil_variable *x, mil_dtype dtype);

/* `value` is a scalar. */
mil_variable *emit_fill(rewriter *pass, const mil_type *like, mil_variable *value);

/* The int32 vector 0, 1, ... count - 1. */
mil_variable *emit_counting(rewriter *pass, int64_t count);

/* Keeps the axis, at size 1. */
mil_variable *emit_reduce(rewriter *pass, const char *name, mil_variable *x, size_t axis);

/* Both have rank 2 or more, and the one of lower rank has no axes but ones before its last two. */
mil_variable *emit_matmul(rewriter *pass, mil_variable *x, mil_variable *y, bool transpose_y);

/* These write nothing where nothing would change. */
mil_variable *emit_reshape(rewriter *pass, mil_variable *x, const mil_type *like);
mil_variable *emit_swap(rewriter *pass, mil_variable *x, size_t first, size_t second);
mil_variable *emit_slice(rewriter *pass, mil_variable *x, size_t axis, int64_t start,
                         int64_t count);
mil_variable *emit_strided(rewriter *pass, mil_variable *x, size_t axis, slice_range range);

/* A vector with an element for each channel of `image`, shaped to broadcast against that. */
mil_variable *emit_by_channel(rewriter *pass, mil_variable *vector, const mil_variable *image);

/* Tensors on their way to a `concat`. Start with all zero. */
typedef struct {
    size_t count;
    mil_variable **pieces;
} piece_list;

/* Passes over NULL. */
void pieces_add(rewriter *pass, piece_list *list, mil_variable *piece);
mil_variable *emit_concat(rewriter *pass, const piece_list *list, size_t axis);

/* The op again, with one result of that type and with some operands changed, added or, if NULL,
 * left out. */
mil_variable *emit_like(rewriter *pass, const mil_operation *operation, const mil_type *type,
                        const operand *changes);

/* SHAPE_OF(2, 3), for emit_reshape() and emit_fill(). */
#define SHAPE_OF(...)                                                                              \
    (&(mil_type){.rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                       \
                 .shape = {__VA_ARGS__}})

static inline mil_type type_resized(mil_type type, size_t axis, int64_t size) {
    type.shape[axis] = size;
    return type;
}
