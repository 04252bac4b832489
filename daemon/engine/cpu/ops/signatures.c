/* The arguments that each MIL op has in any opset up to ios18. Most are optional, so without this a
 * misspelt one, or one of a later opset, would be passed over and give a wrong answer. */
#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"

static const struct {
    const char *ops;
    const char *arguments;
} signatures[] = {
    {"abs acos asin atan atanh ceil cos cosh erf exp exp2 floor identity logical_not non_zero relu "
     "relu6 round shape sigmoid sign silu sin sinh softplus softsign sqrt square tan tanh",
     "x"},
    {"add equal floor_div greater greater_equal less less_equal logical_and logical_or logical_xor "
     "maximum minimum mod mul not_equal pow real_div sub",
     "x y"},
    {"affine", "x transform_matrix output_height output_width sampling_mode padding_mode "
               "padding_value coordinates_mode align_corners"},
    {"argsort", "x axis ascending"},
    {"avg_pool", "x exclude_padding_from_average kernel_sizes strides pad_type pad ceil_mode"},
    {"band_part", "x lower upper"},
    {"batch_norm", "x mean variance gamma beta epsilon"},
    {"batch_to_space", "x block_shape crops"},
    {"cast", "x dtype"},
    {"clamped_relu clip linear_activation scaled_tanh sigmoid_hard softplus_parametric",
     "x alpha beta"},
    {"concat", "values axis interleave"},
    {"cond", "pred"},
    {"constexpr_affine_dequantize", "quantized_data zero_point scale axis"},
    {"constexpr_blockwise_shift_scale", "data scale offset"},
    {"constexpr_cast", "source_val output_dtype"},
    {"constexpr_lut_to_dense", "indices lut shape vector_axis"},
    {"constexpr_lut_to_sparse", "indices_mask indices_nonzero_data lut vector_axis"},
    {"constexpr_sparse_blockwise_shift_scale", "data_mask nonzero_data scale offset"},
    {"constexpr_sparse_to_dense", "nonzero_data mask shape"},
    {"conv", "x weight bias strides pad_type pad dilations groups"},
    {"conv_quantized", "x weight bias quantization_type nbits quant_scale quant_bias strides "
                       "pad_type pad dilations groups"},
    {"conv_transpose", "x weight bias pad output_shape pad_type strides dilations groups"},
    {"crop", "x crop_height crop_width"},
    {"crop_resize", "x roi target_height target_width normalized_coordinates spatial_scale "
                    "box_coordinate_mode sampling_mode pad_value boxes box_indices"},
    {"cumsum", "x axis exclusive reverse"},
    {"depth_to_space space_to_depth", "x block_size"},
    {"dequantize", "input zero_point scale axis"},
    {"einsum", "values equation"},
    {"elu leaky_relu prelu threshold thresholded_relu", "x alpha"},
    {"expand_dims reverse squeeze", "x axes"},
    {"fill", "shape value"},
    {"fill_like", "ref_tensor value"},
    {"flatten2d softmax", "x axis"},
    {"gather", "x indices axis batch_dims validate_indices"},
    {"gather_along_axis", "x indices axis validate_indices"},
    {"gather_nd", "x indices batch_dims validate_indices"},
    {"gelu", "x mode"},
    {"gru", "x initial_h weight_ih weight_hh bias direction output_sequence recurrent_activation "
            "activation reset_after input_bias"},
    {"instance_norm", "x gamma beta epsilon"},
    {"inverse l2_norm log rsqrt", "x epsilon"},
    {"l2_pool max_pool", "x kernel_sizes strides pad_type pad ceil_mode"},
    {"layer_norm", "x axes gamma beta epsilon"},
    {"linear", "x weight bias"},
    {"list_gather", "ls indices"},
    {"list_length", "ls"},
    {"list_read", "ls index"},
    {"list_scatter", "ls indices value"},
    {"list_write", "ls index value"},
    {"local_response_norm", "x size alpha beta k"},
    {"lstm", "x initial_h initial_c weight_ih weight_hh bias peephole weight_ih_back "
             "weight_hh_back bias_back peephole_back direction output_sequence "
             "recurrent_activation cell_activation activation clip"},
    {"make_list", "init_length dynamic_length elem_shape dtype"},
    {"matmul", "x y transpose_x transpose_y"},
    {"non_maximum_suppression",
     "boxes scores iou_threshold score_threshold max_boxes per_class_suppression"},
    {"one_hot", "indices one_hot_vector_size axis on_value off_value"},
    {"pad", "x pad mode constant_val"},
    {"pixel_shuffle", "x upscale_factor"},
    {"pixel_unshuffle", "x downscale_factor"},
    {"quantize", "input zero_point scale axis output_dtype"},
    {"random_bernoulli", "shape prob seed"},
    {"random_categorical", "x mode size seed"},
    {"random_normal", "shape mean stddev seed"},
    {"random_uniform", "shape low high seed"},
    {"range_1d", "end start step"},
    {"reduce_argmax reduce_argmin", "x axis keep_dims output_dtype"},
    {"reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean "
     "reduce_min reduce_prod reduce_sum reduce_sum_square",
     "x axes keep_dims"},
    {"resample",
     "x coordinates sampling_mode padding_mode padding_value coordinates_mode align_corners"},
    {"reshape", "x shape"},
    {"reshape_like", "x ref_tensors begins ends end_masks"},
    {"resize", "x shape resized_dims interpolation_mode sampling_mode"},
    {"resize_bilinear", "x target_size_height target_size_width sampling_mode"},
    {"resize_nearest_neighbor", "x target_size_height target_size_width"},
    {"reverse_sequence", "x lengths seq_axis batch_axis"},
    {"rnn", "x initial_h weight_ih weight_hh bias direction output_sequence activation"},
    {"scaled_dot_product_attention", "query key value attn_mask"},
    {"scatter scatter_along_axis", "data indices updates axis mode validate_indices"},
    {"scatter_nd", "data indices updates mode validate_indices"},
    {"select", "cond a b"},
    {"slice_by_index", "x begin end stride begin_mask end_mask squeeze_mask"},
    {"slice_by_size", "x begin size"},
    {"slice_update", "x update begin end stride begin_mask end_mask squeeze_mask"},
    {"sliding_windows", "x axis size stride"},
    {"space_to_batch", "x block_shape paddings"},
    {"split", "x num_splits split_sizes axis"},
    {"stack", "values axis"},
    {"tile", "x reps"},
    {"topk", "x k axis ascending sort return_indices output_indices_dtype"},
    {"transpose", "x perm"},
    {"upsample_bilinear",
     "x scale_factor_height scale_factor_width align_corners half_pixel_centers"},
    {"upsample_nearest_neighbor", "x scale_factor_height scale_factor_width"},
    {"while_loop", "loop_vars"},
};

bool list_has_word(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++) {
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    }
    return false;
}

const char *op_signature(const char *name) {
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        if (list_has_word(signatures[i].ops, name))
            return signatures[i].arguments;
    }
    return "";
}

bool cpu_knows_of_op(const char *name) {
    return *op_signature(name) || cpu_has_op(name);
}
