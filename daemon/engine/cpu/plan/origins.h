/* For ops that save work by knowing how a tensor was made. Such knowledge only ever offers a short
 * cut: the tensor itself is still there, and is computed if anything reads it. */
#pragma once

#include "daemon/engine/cpu/plan/op.h"

/* A constant that a constexpr op unpacks; see ops/weights/weights.h. NULL if it is none. */
const struct coded_weights *tensor_coding(const cpu_tensor *x);

/* Notes that of the op's first result, which it has given. The coding is copied. */
void op_note_coding(op_context *op, const struct coded_weights *coding, size_t size);

/* A constant of the program as the bytes that it is stored in, which only a step that knows their
 * number may read. NULL if it is computed. */
const cpu_tensor *op_stored_bytes(op_context *op, const cpu_tensor *x);

/* Like op_tensor(), for a constant that follows from its step's inputs and `recipe` alone. Ops that
 * make it alike then share one copy, whatever their other arguments are. */
const cpu_tensor *op_shared_tensor(op_context *op, const cpu_shape *shape, const void *recipe,
                                   size_t recipe_size);

/* If x is a square that was rounded to float16, the square before that; else x. */
const cpu_tensor *op_unrounded_square(op_context *op, const cpu_tensor *x);

/* If x is made by repeating each run of `run` elements of another tensor: that tensor, as a vector.
 * Otherwise NULL. */
const cpu_tensor *op_unrepeated(op_context *op, const cpu_tensor *x, size_t run);
