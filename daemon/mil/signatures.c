#include "daemon/mil/signatures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *operation;
    const char *parameters;
} signature_row;

/* In alphabetical order. `name=default` is always written, or with `@17` from that opset on;
 * `name?default` may be left out. */
static const signature_row signatures[] = {
    {"abs", "x"},
    {"acos", "x"},
    {"add", "x y"},
    {"affine",
     "x transform_matrix output_height output_width sampling_mode?bilinear padding_mode?constant "
     "padding_value?0.0 coordinates_mode?unnormalized align_corners?true"},
    {"argsort", "x axis=-1 ascending=false"},
    {"asin", "x"},
    {"atan", "x"},
    {"atanh", "x"},
    {"avg_pool", "x exclude_padding_from_average=false kernel_sizes strides=[1] pad_type=valid "
                 "pad=[0,0] ceil_mode=false"},
    {"band_part", "x lower=-1 upper=-1"},
    {"batch_norm", "x mean variance gamma beta epsilon=1e-5"},
    {"batch_to_space", "x block_shape crops"},
    {"cast", "x dtype"},
    {"ceil", "x"},
    {"clamped_relu", "x alpha beta"},
    {"clip", "x alpha beta"},
    {"concat", "values axis=0 interleave=false"},
    {"cond", "pred"},
    {"constexpr_affine_dequantize", "quantized_data zero_point scale axis?0"},
    {"constexpr_blockwise_shift_scale", "data scale offset"},
    {"constexpr_cast", "source_val output_dtype?fp32"},
    {"constexpr_lut_to_dense", "indices lut shape vector_axis?0"},
    {"constexpr_lut_to_sparse", "indices_mask indices_nonzero_data lut vector_axis?0"},
    {"constexpr_sparse_blockwise_shift_scale", "data_mask nonzero_data scale offset"},
    {"constexpr_sparse_to_dense", "nonzero_data mask shape"},
    {"conv", "x weight bias strides=[1] pad_type=valid pad=[0,0] dilations=[1] groups=1"},
    {"conv_quantized", "x weight bias quantization_type nbits quant_scale quant_bias strides=[1] "
                       "pad_type=valid pad=[0,0] dilations=[1] groups=1"},
    {"conv_transpose",
     "x weight bias pad=[0,0] output_shape?0 pad_type=valid strides=[1] dilations=[1] groups=1"},
    {"cos", "x"},
    {"cosh", "x"},
    {"crop", "x crop_height crop_width"},
    {"crop_resize", "x roi target_height=1 target_width=1 normalized_coordinates=false "
                    "spatial_scale=1.0 box_coordinate_mode=CORNERS_HEIGHT_FIRST "
                    "sampling_mode=DEFAULT pad_value=0.0@16 boxes box_indices"},
    {"cumsum", "x axis=0 exclusive=false reverse=false"},
    {"depth_to_space", "x block_size"},
    {"dequantize", "input zero_point scale axis?0"},
    {"einsum", "values equation"},
    {"elu", "x alpha"},
    {"equal", "x y"},
    {"erf", "x"},
    {"exp", "x"},
    {"exp2", "x"},
    {"expand_dims", "x axes"},
    {"fill", "shape value=0.0"},
    {"fill_like", "ref_tensor value=0.0"},
    {"flatten2d", "x axis=1"},
    {"floor", "x"},
    {"floor_div", "x y"},
    {"gather", "x indices axis=0 batch_dims=0@16 validate_indices=false@17"},
    {"gather_along_axis", "x indices axis=0 validate_indices=false@17"},
    {"gather_nd", "x indices batch_dims=0@16 validate_indices=false@17"},
    {"gelu", "x mode=EXACT"},
    {"greater", "x y"},
    {"greater_equal", "x y"},
    {"gru", "x initial_h weight_ih weight_hh bias direction=forward output_sequence=false "
            "recurrent_activation=sigmoid activation=tanh reset_after?false input_bias"},
    {"identity", "x"},
    {"instance_norm", "x gamma beta epsilon=1e-5"},
    {"inverse", "x epsilon=1e-4"},
    {"l2_norm", "x epsilon=1e-6"},
    {"l2_pool", "x kernel_sizes strides=[1] pad_type=valid pad=[0,0] ceil_mode=false"},
    {"layer_norm", "x axes gamma beta epsilon=1e-5"},
    {"leaky_relu", "x alpha=0.01"},
    {"less", "x y"},
    {"less_equal", "x y"},
    {"linear", "x weight bias"},
    {"linear_activation", "x alpha beta"},
    {"list_gather", "ls indices"},
    {"list_length", "ls"},
    {"list_read", "ls index"},
    {"list_scatter", "ls indices value"},
    {"list_write", "ls index value"},
    {"local_response_norm", "x size alpha=1e-4 beta=0.75 k=1.0"},
    {"log", "x epsilon=1e-45"},
    {"logical_and", "x y"},
    {"logical_not", "x"},
    {"logical_or", "x y"},
    {"logical_xor", "x y"},
    {"lstm", "x initial_h initial_c weight_ih weight_hh bias peephole weight_ih_back "
             "weight_hh_back bias_back peephole_back direction=forward output_sequence=false "
             "recurrent_activation=sigmoid cell_activation=tanh activation=tanh clip"},
    {"make_list", "init_length=1 dynamic_length elem_shape dtype=fp32"},
    {"matmul", "x y transpose_x=false transpose_y=false"},
    {"max_pool", "x kernel_sizes strides=[1] pad_type=valid pad=[0,0] ceil_mode=false"},
    {"maximum", "x y"},
    {"minimum", "x y"},
    {"mod", "x y"},
    {"mul", "x y"},
    {"non_maximum_suppression",
     "boxes scores iou_threshold?0.0 score_threshold?-inf max_boxes per_class_suppression=false"},
    {"non_zero", "x"},
    {"not_equal", "x y"},
    {"one_hot", "indices one_hot_vector_size axis=-1 on_value?1 off_value?0"},
    {"pad", "x pad mode=constant constant_val=0.0"},
    {"pixel_shuffle", "x upscale_factor"},
    {"pixel_unshuffle", "x downscale_factor"},
    {"pow", "x y"},
    {"prelu", "x alpha"},
    {"quantize", "input zero_point scale axis?0 output_dtype?int8"},
    {"random_bernoulli", "shape prob=0.5 seed=-1"},
    {"random_categorical", "x mode=logits size=1 seed=-1"},
    {"random_normal", "shape mean=0.0 stddev=1.0 seed=-1"},
    {"random_uniform", "shape low=0.0 high=1.0 seed=-1"},
    {"range_1d", "end start?0 step?1"},
    {"real_div", "x y"},
    {"reduce_argmax", "x axis=-1 keep_dims=false output_dtype=int32@17"},
    {"reduce_argmin", "x axis=-1 keep_dims=false output_dtype=int32@17"},
    {"reduce_l1_norm", "x axes keep_dims=false"},
    {"reduce_l2_norm", "x axes keep_dims=false"},
    {"reduce_log_sum", "x axes keep_dims=false"},
    {"reduce_log_sum_exp", "x axes keep_dims=false"},
    {"reduce_max", "x axes keep_dims=false"},
    {"reduce_mean", "x axes keep_dims=false"},
    {"reduce_min", "x axes keep_dims=false"},
    {"reduce_prod", "x axes keep_dims=false"},
    {"reduce_sum", "x axes keep_dims=false"},
    {"reduce_sum_square", "x axes keep_dims=false"},
    {"relu", "x"},
    {"relu6", "x"},
    {"resample", "x coordinates sampling_mode?bilinear padding_mode?constant padding_value?0.0 "
                 "coordinates_mode?unnormalized align_corners?true"},
    {"reshape", "x shape"},
    {"reshape_like", "x ref_tensors begins ends end_masks"},
    {"resize", "x shape resized_dims interpolation_mode=LINEAR sampling_mode=DEFAULT"},
    {"resize_bilinear", "x target_size_height=1 target_size_width=1 sampling_mode=DEFAULT"},
    {"resize_nearest_neighbor", "x target_size_height?1 target_size_width?1"},
    {"reverse", "x axes"},
    {"reverse_sequence", "x lengths seq_axis=0 batch_axis=0"},
    {"rnn", "x initial_h weight_ih weight_hh bias direction=forward output_sequence=false "
            "activation=tanh"},
    {"round", "x"},
    {"rsqrt", "x epsilon=1e-12"},
    {"scaled_dot_product_attention", "query key value attn_mask"},
    {"scaled_tanh", "x alpha beta"},
    {"scatter", "data indices updates axis=0 mode=add validate_indices=false@17"},
    {"scatter_along_axis", "data indices updates axis=0 mode=add validate_indices=false@17"},
    {"scatter_nd", "data indices updates mode=add validate_indices=false@17"},
    {"select", "cond a b"},
    {"shape", "x"},
    {"sigmoid", "x"},
    {"sigmoid_hard", "x alpha beta"},
    {"sign", "x"},
    {"silu", "x"},
    {"sin", "x"},
    {"sinh", "x"},
    {"slice_by_index", "x begin end stride?1 begin_mask?false end_mask?false squeeze_mask?false"},
    {"slice_by_size", "x begin size"},
    {"slice_update",
     "x update begin end stride?1 begin_mask?false end_mask?false squeeze_mask?false"},
    {"sliding_windows", "x axis?0 size stride=1"},
    {"softmax", "x axis=-1"},
    {"softplus", "x"},
    {"softplus_parametric", "x alpha beta"},
    {"softsign", "x"},
    {"space_to_batch", "x block_shape paddings"},
    {"space_to_depth", "x block_size"},
    {"split", "x num_splits split_sizes axis=0"},
    {"sqrt", "x"},
    {"square", "x"},
    {"squeeze", "x axes"},
    {"stack", "values axis=0"},
    {"sub", "x y"},
    {"tan", "x"},
    {"tanh", "x"},
    {"threshold", "x alpha"},
    {"thresholded_relu", "x alpha"},
    {"tile", "x reps"},
    {"topk",
     "x k=1 axis=-1 ascending=false sort return_indices=true@16 output_indices_dtype=int32@17"},
    {"transpose", "x perm"},
    {"upsample_bilinear",
     "x scale_factor_height=1 scale_factor_width=1 align_corners=true half_pixel_centers"},
    {"upsample_nearest_neighbor", "x scale_factor_height=1 scale_factor_width=1"},
    {"varying", ""}, /* aneb's own. */
    {"while_loop", "loop_vars"},
};

static int compare_row(const void *operation, const void *row) {
    return strcmp(operation, ((const signature_row *)row)->operation);
}

const char *mil_signature(const char *operation) {
    const signature_row *row =
        bsearch(operation, signatures, sizeof signatures / sizeof *signatures, sizeof *signatures,
                compare_row);
    return row ? row->parameters : NULL;
}

/* Copies the text up to any of `ends`, and returns what follows. */
static const char *take_word(const char *text, const char *ends, char out[MIL_WORD_SIZE]) {
    size_t length = strcspn(text, ends);
    memcpy(out, text, length);
    out[length] = '\0';
    return text + length;
}

bool mil_next_parameter(const char **signature, mil_parameter *out) {
    const char *at = *signature + (**signature == ' ');
    if (!*at)
        return false;
    at = take_word(at, " =?", out->name);
    out->written_since = *at == '=';
    at = take_word(at + (*at == '=' || *at == '?'), " @", out->fallback);
    if (*at == '@')
        out->written_since = (int)strtol(at + 1, NULL, 10);
    *signature = at + strcspn(at, " ");
    return true;
}

bool mil_find_parameter(const char *signature, const char *name, mil_parameter *out) {
    size_t length = strlen(name);
    for (const char *at = signature; length && (at = strstr(at, name)); at++) {
        if ((at == signature || at[-1] == ' ') && strcspn(at, " =?") == length)
            return mil_next_parameter(&at, out);
    }
    return false;
}

double mil_default_number(const mil_parameter *parameter) {
    const char *text = parameter->fallback;
    return strcmp(text, "true") == 0 ? 1 : strtod(text + (*text == '['), NULL);
}

const char *mil_signature_names(const char *signature, char *out, unsigned size) {
    *out = '\0';
    for (mil_parameter parameter; mil_next_parameter(&signature, &parameter);) {
        size_t used = strlen(out);
        snprintf(out + used, size - used, "%s%s", used ? " " : "", parameter.name);
    }
    return out;
}
