/* The rewrites of single ops. Each gets a checked op whose floats are all float16 and whose tensors
 * are not empty. It returns what stands for the op's last result, having replaced any others
 * itself, or NULL, having written nothing that matters, if it does not apply. What it writes may
 * be rewritten in turn. */
#pragma once

#include "daemon/import/rewrites/emit.h"
#include "daemon/import/target/rules.h"

typedef mil_variable *recipe(rewriter *pass, const mil_operation *operation, const target *chip);

/* indexing.c */
recipe rewrite_gather, rewrite_reverse, rewrite_cumsum, rewrite_slice, rewrite_split, rewrite_crop;

/* The elements of x at those places along an axis. NULL if that would take too large a matrix. */
mil_variable *emit_gather(rewriter *pass, mil_variable *x, size_t axis, const int64_t *places,
                          size_t count);

/* Multiplies each vector along an axis of x by the matrix. */
mil_variable *emit_mix(rewriter *pass, mil_variable *matrix, mil_variable *x, size_t axis);

/* padding.c */
recipe rewrite_pad, absorb_pad;

/* updates.c */
recipe rewrite_slice_update, rewrite_scatter;

/* logic.c */
recipe rewrite_select, rewrite_logic, rewrite_bool_move, rewrite_cast;

/* `mask` holds only 0 and 1, and picks b and a. */
mil_variable *emit_blend(rewriter *pass, mil_variable *mask, mil_variable *a, mil_variable *b);

/* recurrent.c */
recipe unroll_recurrent;

/* formulas.c */
recipe rewrite_attention, rewrite_softplus, rewrite_parametric_softplus, rewrite_log_softmax,
    rewrite_pixel_unshuffle, rewrite_global_pool, rewrite_identity, rewrite_shaped_like;

/* norms.c */
recipe rewrite_rms_norm;

/* tiling.c */
recipe rewrite_product, rewrite_convolution, rewrite_transposed_convolution, rewrite_softmax,
    tile_elementwise;
