/* The pieces that most ops are put together from, on top of op.h. */
#pragma once

#include "daemon/engine/cpu/plan/op.h"

/* compose.c: arguments and shapes. */

/* An input that must have the dtype of another. */
const cpu_tensor *op_input_as(op_context *op, const char *name, const cpu_tensor *like);

/* An optional input of one element, as a scalar of that dtype. */
const cpu_tensor *op_value(op_context *op, const char *name, mil_dtype dtype);

/* A constant that must be at least 1. */
size_t op_positive(op_context *op, const char *name);

/* Exactly `count` constants, none of them negative. */
void op_sizes(op_context *op, const char *name, size_t *out, size_t count);

/* A string argument that names one of two dtypes. */
mil_dtype op_dtype_choice(op_context *op, const char *name, mil_dtype first, mil_dtype second);

/* SHAPE(op, 2, 3), checked like any other. */
cpu_shape op_shape_of(op_context *op, const size_t *dims, size_t rank);
#define SHAPE(op, ...)                                                                             \
    op_shape_of(op, (const size_t[]){__VA_ARGS__},                                                 \
                sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t))

/* Adds the axes of `from`, from `first` up to, but without, `end`. */
void op_append_dims(op_context *op, cpu_shape *shape, const cpu_shape *from, size_t first,
                    size_t end);
cpu_shape op_resize_axis(op_context *op, const cpu_shape *shape, size_t axis, int64_t size);

/* The size of an axis of the first result that floats decide, by rounding `exact` to `rounded`.
 * Converters work at another precision, so a declared size that is very near `exact` stands. */
size_t op_rounded_size(op_context *op, size_t axis, double exact, double rounded);

/* A shape seen as three axes: those before some, those themselves, and those after. */
typedef struct {
    size_t outer;
    size_t size;
    size_t inner;
} axis_split;

axis_split split_at(const cpu_shape *shape, size_t axis);

/* compose.c: tensors. */

/* op_reshape(), for a shape that was just made. */
const cpu_tensor *op_shaped(op_context *op, const cpu_tensor *x, cpu_shape shape);
const cpu_tensor *op_broadcast(op_context *op, const cpu_tensor *x, const cpu_shape *shape);
const cpu_tensor *op_zeros(op_context *op, mil_dtype dtype, const cpu_shape *shape);

/* The int32 vector 0, 1, ... count - 1. */
const cpu_tensor *op_counting(op_context *op, size_t count);

/* The place of each element of `like` along one axis, shaped to broadcast against it. */
const cpu_tensor *op_places(op_context *op, const cpu_tensor *like, size_t axis);

/* `count` elements along one axis, `stride` apart, from `start` on. */
const cpu_tensor *op_slice(op_context *op, const cpu_tensor *x, size_t axis, size_t start,
                           size_t count, ptrdiff_t stride);

/* Repeats each element along one axis: a b becomes a a b b. */
const cpu_tensor *op_stretch(op_context *op, const cpu_tensor *x, size_t axis, size_t times);
const cpu_tensor *op_swap_axes(op_context *op, const cpu_tensor *x, size_t first, size_t second);

/* op_apply() with a number, which is taken as a float or an integer, like `a`. */
const cpu_tensor *op_apply_number(op_context *op, map_id id, const cpu_tensor *a, double b);

/* A comparison, which gives bools. */
const cpu_tensor *op_compare(op_context *op, map_id id, const cpu_tensor *a, const cpu_tensor *b);
const cpu_tensor *op_select(op_context *op, const cpu_tensor *condition, const cpu_tensor *a,
                            const cpu_tensor *b);

/* joining.c */

const cpu_tensor *op_concat(op_context *op, const cpu_tensor *const *parts, size_t count,
                            size_t axis);

/* Surrounds x with a scalar. `amounts` holds a pair, before and after, for each axis. */
const cpu_tensor *op_pad(op_context *op, const cpu_tensor *x, const size_t *amounts,
                         const cpu_tensor *value);

/* slicing.c */

/* A tensor of that shape: `base`, which may be a scalar, with `update` written over the part that
 * the view shows. `offset`, if given, is an int32 that moves the view, and must keep it inside. */
const cpu_tensor *op_overwrite(op_context *op, const cpu_tensor *base, const cpu_shape *shape,
                               const cpu_view *view, const cpu_tensor *offset,
                               const cpu_tensor *update);

/* indexing.c */

/* Turns indices into places along an axis of that size. Negative ones count from the end, but not
 * in ios17, and those out of range become -1; if `fault` is given, both fail the eval with those
 * words instead. */
const cpu_tensor *op_resolve(op_context *op, const cpu_tensor *indices, size_t size,
                             const char *fault);

/* These take places. One that is out of range reads as 0, and is not written. */
const cpu_tensor *op_gather(op_context *op, const cpu_tensor *x, const cpu_tensor *places,
                            size_t axis);
const cpu_tensor *op_gather_along(op_context *op, const cpu_tensor *x, const cpu_tensor *places,
                                  size_t axis);

/* Each update is combined with what is there by the map, or replaces it if that is MAP_NONE. */
const cpu_tensor *op_scatter(op_context *op, const cpu_tensor *data, const cpu_tensor *places,
                             const cpu_tensor *updates, size_t axis, map_id combine);

/* reduction.c */

cpu_shape shape_without(const cpu_shape *shape, unsigned axes);

/* sorting.c */

/* The places of the k largest elements along an axis, or the k smallest, in order. */
const cpu_tensor *op_rank(op_context *op, const cpu_tensor *x, size_t axis, size_t k, bool ascends);

/* control.c */

/* A new variable, with x assigned to it. */
const cpu_tensor *op_variable_from(op_context *op, const cpu_tensor *x);
