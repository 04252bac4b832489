/* When each of the rules holds. */
#pragma once

#include "daemon/import/target/rules.h"

/* These trust nothing about the op. They come first, and the last stops what was not checked. */
rule_test has_unknown_size, has_bf16, is_unavailable, is_refused, is_unprobed, is_rough,
    touches_fp32, computes_in_fp32, is_unchecked;

rule_test has_short_indices, has_integers, reads_foreign_bools, has_high_rank, has_empty_axis,
    has_long_axis, has_scalar, has_three_spatial_axes, has_batched_runtime_weights,
    has_square_kernel_of_16, has_wide_kernel, has_wide_dilation, has_wide_window, is_large_product,
    has_untransposed_weights, has_mask, slices_backwards, slices_last_axis, has_long_softmax,
    may_saturate_softplus, has_odd_integer_weights, has_scales_in_blocks, has_odd_weight_form,
    has_long_sum, has_subnormal_factor;
