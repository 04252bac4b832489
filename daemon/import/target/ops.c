/* Which ops each target takes.
 *
 * The source is the probes in pitsianis/AppleNeuralEngine.jl: small fp16 programs, given to the
 * private framework as aneb gives them, on an M2 Pro with macOS 14.8.9, and on an M2 Max and an M4
 * with macOS 27.0.1. The blockwise, palette and sparse weights are from the cases of 0xCopy/ANE, on
 * an M3 Pro. Where only some forms of an op work, rules.c tells them apart. */
#include <stdlib.h>
#include <string.h>

#include "daemon/import/target/target.h"

typedef struct {
    const char *name;
    /* For each target_column: Yes, No, or Rough, which is to run with a large error. */
    const char *verdicts;
} op_row;

/* In alphabetical order. */
static const op_row rows[] = {
    {"abs", "YYY"},
    {"acos", "NNN"},
    {"add", "YYY"},
    {"argsort", "NNN"},
    {"asin", "NNN"},
    {"atan", "RRR"},
    {"atanh", "NNN"},
    {"avg_pool", "YYY"},
    {"band_part", "NNN"},
    {"batch_norm", "YYY"},
    {"cast", "YYY"},
    {"ceil", "YYY"},
    {"clamped_relu", "YYY"},
    {"clip", "YYY"},
    {"concat", "YYY"},
    {"constexpr_affine_dequantize", "YYY"},
    {"constexpr_blockwise_shift_scale", "YYY"},
    {"constexpr_lut_to_dense", "YYY"},
    {"constexpr_sparse_to_dense", "YYY"},
    {"conv", "YYY"},
    {"conv_transpose", "YYY"},
    {"cos", "NNY"},
    {"cosh", "NNN"},
    {"crop", "YYY"},
    {"cumsum", "NNN"},
    {"depth_to_space", "YYY"},
    {"dequantize", "YYY"},
    {"einsum", "YYY"},
    {"elu", "YYY"},
    {"equal", "YYY"},
    {"erf", "YYY"},
    {"exp", "YYY"},
    {"exp2", "YYY"},
    {"expand_dims", "YYY"},
    {"fill", "YYY"},
    {"flatten2d", "YYY"},
    {"floor", "YYY"},
    {"floor_div", "YRR"},
    {"gather", "NNN"},
    {"gather_along_axis", "NNN"},
    {"gather_nd", "NNN"},
    {"gelu", "YYY"},
    {"greater", "YYY"},
    {"greater_equal", "YYY"},
    {"gru", "NNN"},
    {"identity", "YYY"},
    {"instance_norm", "YYY"},
    {"inverse", "YYY"},
    {"l2_norm", "YYY"},
    {"l2_pool", "YYY"},
    {"layer_norm", "YYY"},
    {"leaky_relu", "YYY"},
    {"less", "YYY"},
    {"less_equal", "YYY"},
    {"linear", "YYY"},
    {"linear_activation", "YYY"},
    {"local_response_norm", "YYY"},
    {"log", "YYY"},
    {"logical_and", "NYY"},
    {"logical_not", "YYY"},
    {"logical_or", "NNN"},
    {"logical_xor", "NNN"},
    {"lstm", "NNN"},
    {"matmul", "YYY"},
    {"max_pool", "YYY"},
    {"maximum", "YYY"},
    {"minimum", "YYY"},
    {"mod", "NNN"},
    {"mul", "YYY"},
    {"not_equal", "YYY"},
    {"one_hot", "NNN"},
    {"pad", "YNN"},
    {"pixel_shuffle", "YYY"},
    {"pixel_unshuffle", "NNN"},
    {"pow", "YYY"},
    {"prelu", "YYY"},
    {"quantize", "YYY"},
    {"random_normal", "NNN"},
    {"random_uniform", "NNN"},
    {"range_1d", "NNN"},
    {"real_div", "YYY"},
    {"reduce_argmax", "NNN"},
    {"reduce_argmin", "NNN"},
    {"reduce_l1_norm", "YYY"},
    {"reduce_l2_norm", "YYY"},
    {"reduce_log_sum", "YYY"},
    {"reduce_log_sum_exp", "YYY"},
    {"reduce_max", "YYY"},
    {"reduce_mean", "YYY"},
    {"reduce_min", "YYY"},
    {"reduce_prod", "NNN"},
    {"reduce_sum", "YYY"},
    {"reduce_sum_square", "YYY"},
    {"relu", "YYY"},
    {"relu6", "YYY"},
    {"reshape", "YYY"},
    {"resize_bilinear", "YYY"},
    {"resize_nearest_neighbor", "YYY"},
    {"reverse", "NYY"},
    {"rnn", "NNN"},
    {"round", "YYY"},
    {"rsqrt", "YYY"},
    {"scaled_dot_product_attention", "NYY"},
    {"scaled_tanh", "YYY"},
    {"scatter", "NNN"},
    {"scatter_along_axis", "NNN"},
    {"scatter_nd", "NNN"},
    {"select", "NYY"},
    {"shape", "NNN"},
    {"sigmoid", "YYY"},
    {"sigmoid_hard", "YYY"},
    {"sign", "YYY"},
    {"silu", "YYY"},
    {"sin", "NNY"},
    {"sinh", "NNN"},
    {"slice_by_index", "YYY"},
    {"slice_by_size", "YYY"},
    {"sliding_windows", "NNN"},
    {"softmax", "YYY"},
    {"softplus", "YYY"},
    {"softplus_parametric", "YYY"},
    {"softsign", "YYY"},
    {"space_to_depth", "YYY"},
    {"split", "YYY"},
    {"sqrt", "YYY"},
    {"square", "YYY"},
    {"squeeze", "YYY"},
    {"stack", "YYY"},
    {"sub", "YYY"},
    {"tan", "NNN"},
    {"tanh", "YYY"},
    {"threshold", "YYY"},
    {"thresholded_relu", "YYY"},
    {"tile", "YYY"},
    {"topk", "NNN"},
    {"transpose", "YYY"},
    {"upsample_bilinear", "YYY"},
    {"upsample_nearest_neighbor", "YYY"},
};

static int compare_row(const void *name, const void *row) {
    return strcmp(name, ((const op_row *)row)->name);
}

op_verdict target_probed(const target *chip, const char *name) {
    const op_row *row = bsearch(name, rows, sizeof rows / sizeof *rows, sizeof *rows, compare_row);
    if (!row)
        return VERDICT_UNKNOWN;
    op_verdict worst = VERDICT_YES;
    for (target_column column = 0; column < COLUMN_COUNT; column++) {
        if (!chip->follows[column] || row->verdicts[column] == 'Y')
            continue;
        if (row->verdicts[column] == 'R')
            return VERDICT_ROUGH;
        worst = VERDICT_NO;
    }
    return worst;
}
