#include "daemon/engine/ane/doctor/probe_table.h"

/* clang-format off */
#define TENSOR(dtype, shape) "tensor<" dtype ", [" shape "]> "
#define HALF(shape) TENSOR("fp16", shape)
#define BLOCK_OF(dtype) TENSOR(dtype, "1, 8, 4, 32")
#define BLOCK BLOCK_OF("fp16")

/* Arguments, each with a comma in front. */
#define FLAG(name, value) ", " #name " = bool(" #value ")"
#define NUMBER(name, value) ", " #name " = fp16(" #value ")"
#define INTEGER(name, value) ", " #name " = int32(" #value ")"
#define WORD(name, value) ", " #name " = string(\"" value "\")"
#define LIST(name, count, values) ", " #name " = tensor<int32, [" #count "]>([" values "])"

#define HALVE(name) "cast(x = " name WORD(dtype, "fp16") ");"

/* Whole probes, by what the op takes and makes. */
#define UNARY(op, input, more) {.name = (op), BLOCK input, BLOCK "y = " op "(x = " input more ");"}
#define SHAPED(op, shape, more) {.name = (op), BLOCK "x", HALF(shape) "y = " op "(x = x" more ");"}
#define BINARY(op, left, right)                                                                    \
    {.name = (op), BLOCK left ", " BLOCK right, BLOCK "y = " op "(x = " left ", y = " right ");"}
#define COMPARISON(op)                                                                             \
    {.name = (op), BLOCK "x, " BLOCK "z", BLOCK_OF("bool") "b = " op "(x = x, y = z);" BLOCK "y = " HALVE("b")}
#define ABOVE_ZERO(name, input) BLOCK_OF("bool") name " = greater(x = " input NUMBER(y, 0) ");"
#define LOGIC(op)                                                                                  \
    {.name = (op), BLOCK "x, " BLOCK "z",                                                                    \
     ABOVE_ZERO("a", "x") ABOVE_ZERO("b", "z") BLOCK_OF("bool") "c = " op "(x = a, y = b);"        \
     BLOCK "y = " HALVE("c")}
#define REDUCTION(op, input)                                                                       \
    {.name = (op), BLOCK input,                                                                              \
     HALF("1, 8, 1, 32") "y = " op "(x = " input LIST(axes, 1, "2") FLAG(keep_dims, true) ");"}
#define INDEXING(op, shape, more)                                                                  \
    {.name = (op), BLOCK "x", TENSOR("int32", shape) "i = " op "(x = x" more ");" HALF(shape) "y = " HALVE("i")}
#define POOL(op, more)                                                                             \
    SHAPED(op, "1, 8, 2, 16", LIST(kernel_sizes, 2, "2, 2") LIST(strides, 2, "2, 2") more          \
           LIST(pad, 4, "0, 0, 0, 0") WORD(pad_type, "valid") FLAG(ceil_mode, false))
#define WITH_WEIGHTS(op, weights, shape, more)                                                     \
    {.name = (op), BLOCK "x, " weights, HALF(shape) "y = " op "(x = x" more ");"}
#define CONVOLUTION(op, kernel, shape, form)                                                       \
    {.name = (op), BLOCK "x, " HALF("8, 8, " kernel) "fixed_u",                                              \
     HALF(shape) "y = " op "(x = x, weight = fixed_u" LIST(strides, 2, "1, 1")                     \
     LIST(dilations, 2, "1, 1") LIST(pad, 4, "0, 0, 0, 0") WORD(pad_type, "valid")                 \
     INTEGER(groups, 1) ");", form}
#define CAST(dtype)                                                                                \
    {"cast", BLOCK "n",                                                                            \
     BLOCK_OF(dtype) "c = cast(x = n, dtype = string(\"" dtype "\"));" BLOCK "y = " HALVE("c"), dtype}
#define GELU(name) {"gelu", BLOCK "x", BLOCK "y = gelu(x = x" WORD(mode, name) ");", name}
#define PAD(name)                                                                                  \
    {"pad", BLOCK "x", HALF("1, 8, 6, 34") "y = pad(x = x" LIST(pad, 4, "1, 1, 1, 1")              \
     WORD(mode, name) NUMBER(constant_val, 0) ");", name}
#define QUANTIZED(op)                                                                              \
    {.name = (op), BLOCK "x",                                                                                \
     BLOCK_OF("int8") "q = quantize(input = x" NUMBER(scale, 0.0625) WORD(output_dtype, "int8") ");" \
     BLOCK "y = dequantize(input = q" NUMBER(scale, 0.0625) ");"}
/* For an op that reads no tensor: a program needs an input. */
#define ADDED(op, shape, made)                                                                     \
    {.name = (op), HALF(shape) "x", made HALF(shape) "y = add(x = x, y = m);"}
#define GENERATOR(op, more)                                                                        \
    ADDED(op, "2, 32", HALF("2, 32") "m = " op "(shape = tensor<int32, [2]>([2, 32])" more ");")
#define PLACES(shape, values) ", indices = " TENSOR("int32", shape) "(" values ")"
#define GATHER(op, input, shape, more) {.name = (op), HALF(input) "x", HALF(shape) "y = " op "(x = x" more ");"}
#define SCATTER(op, whole, part, more)                                                             \
    {.name = (op), HALF(whole) "x, " HALF(part) "z",                                                         \
     HALF(whole) "y = " op "(data = x, updates = z" WORD(mode, "update") more ");"}
#define RECURRENT(op, rows, inputs, states, more)                                                  \
    {.name = (op), HALF("4, 1, 32") "x, " HALF("1, 32") "u, " HALF(rows ", 32") "fixed_u, "                  \
         HALF(rows ", 32") "fixed_u2" inputs,                                                      \
     HALF("4, 1, 32") "y, " HALF("1, 32") "h" states " = " op "(x = x, initial_h = u, "            \
     "weight_ih = fixed_u, weight_hh = fixed_u2" WORD(direction, "forward")                        \
     FLAG(output_sequence, true) WORD(activation, "tanh") more ");"}
#define SLOPES NUMBER(alpha, 0.25) NUMBER(beta, 0.5)
#define TWO_VECTORS HALF("8") "fixed_p, " HALF("8") "fixed_u"
#define ENLARGED(op, more) SHAPED(op, "1, 8, 8, 64", more)
#define TARGET_SIZE INTEGER(target_size_height, 8) INTEGER(target_size_width, 64)
#define FACTORS INTEGER(scale_factor_height, 2) INTEGER(scale_factor_width, 2)

const probe probes[] = {
    UNARY("abs", "x", ""),
    UNARY("acos", "u", ""),
    BINARY("add", "x", "z"),
    INDEXING("argsort", "1, 8, 4, 32", INTEGER(axis, 3) FLAG(ascending, true)),
    UNARY("asin", "u", ""),
    UNARY("atan", "x", ""),
    UNARY("atanh", "u", ""),
    POOL("avg_pool", FLAG(exclude_padding_from_average, false)),
    UNARY("band_part", "x", INTEGER(lower, 1) INTEGER(upper, 2)),
    WITH_WEIGHTS("batch_norm", TWO_VECTORS, "1, 8, 4, 32",
                 ", mean = fixed_u, variance = fixed_p" NUMBER(epsilon, 0.001)),
    CAST("fp32"),
    CAST("int32"),
    CAST("int16"),
    UNARY("ceil", "x", ""),
    UNARY("clamped_relu", "x", NUMBER(alpha, 0.25) NUMBER(beta, 2)),
    UNARY("clip", "x", NUMBER(alpha, -1) NUMBER(beta, 2)),
    {.name = "concat", BLOCK "x, " BLOCK "z",
     HALF("1, 16, 4, 32") "y = concat(values = (x, z)" INTEGER(axis, 1) FLAG(interleave, false) ");"},
    {.name = "constexpr_affine_dequantize", HALF("32, 4") "x",
     HALF("2, 4") "w = constexpr_affine_dequantize()[axis = int32(0), "
     "quantized_data = tensor<int8, [2, 4]>([[1, -2, 3, -4], [50, 60, -70, 80]]), "
     "scale = tensor<fp16, [2]>([0.5, 0.03125]), zero_point = tensor<int8, [2]>([0, 0])];"
     HALF("32, 2") "y = linear(x = x, weight = w);"},
    CONVOLUTION("conv", "1, 1", "1, 8, 4, 32", "1x1"),
    CONVOLUTION("conv", "3, 3", "1, 8, 2, 30", "3x3"),
    CONVOLUTION("conv_transpose", "3, 3", "1, 8, 6, 34", NULL),
    UNARY("cos", "x", ""),
    UNARY("cosh", "u", ""),
    SHAPED("crop", "1, 8, 2, 28", LIST(crop_height, 2, "1, 1") LIST(crop_width, 2, "1, 3")),
    UNARY("cumsum", "x", INTEGER(axis, 3) FLAG(exclusive, false) FLAG(reverse, false)),
    SHAPED("depth_to_space", "1, 2, 8, 64", INTEGER(block_size, 2)),
    QUANTIZED("dequantize"),
    {.name = "einsum", BLOCK "x, " HALF("1, 32, 4, 32") "u",
     BLOCK "y = einsum(values = (x, u)" WORD(equation, "nchw,nwhu->nchu") ");"},
    UNARY("elu", "x", NUMBER(alpha, 1)),
    COMPARISON("equal"),
    UNARY("erf", "x", ""),
    UNARY("exp", "x", ""),
    UNARY("exp2", "x", ""),
    SHAPED("expand_dims", "1, 1, 8, 4, 32", LIST(axes, 1, "0")),
    GENERATOR("fill", NUMBER(value, 3)),
    SHAPED("flatten2d", "8, 128", INTEGER(axis, 2)),
    UNARY("floor", "x", ""),
    UNARY("floor_div", "n", NUMBER(y, 3)),
    GATHER("gather", "4, 32", "2, 32", PLACES("2", "[3, 1]") INTEGER(axis, 0)),
    GATHER("gather_along_axis", "2, 32", "2, 2", PLACES("2, 2", "[[3, 1], [0, 9]]") INTEGER(axis, 1)),
    GATHER("gather_nd", "4, 32", "2, 32", PLACES("2, 1", "[[3], [1]]")),
    GELU("EXACT"),
    GELU("TANH_APPROXIMATION"),
    COMPARISON("greater"),
    COMPARISON("greater_equal"),
    RECURRENT("gru", "96", "", "", WORD(recurrent_activation, "sigmoid")),
    {.name = "identity", BLOCK "x", BLOCK "i = identity(x = x);" BLOCK "y = relu(x = i);"},
    WITH_WEIGHTS("instance_norm", TWO_VECTORS, "1, 8, 4, 32",
                 ", gamma = fixed_p, beta = fixed_u" NUMBER(epsilon, 0.001)),
    UNARY("inverse", "p", NUMBER(epsilon, 0.001)),
    UNARY("l2_norm", "u", NUMBER(epsilon, 0.001)),
    POOL("l2_pool", ""),
    UNARY("layer_norm", "x", LIST(axes, 1, "3") NUMBER(epsilon, 0.001)),
    UNARY("leaky_relu", "x", NUMBER(alpha, 0.25)),
    COMPARISON("less"),
    COMPARISON("less_equal"),
    WITH_WEIGHTS("linear", HALF("64, 32") "fixed_u, " HALF("64") "fixed_x", "1, 8, 4, 64",
                 ", weight = fixed_u, bias = fixed_x"),
    UNARY("linear_activation", "x", SLOPES),
    UNARY("local_response_norm", "x", INTEGER(size, 3) SLOPES NUMBER(k, 1)),
    UNARY("log", "p", NUMBER(epsilon, 0)),
    LOGIC("logical_and"),
    {.name = "logical_not", BLOCK "x",
     ABOVE_ZERO("a", "x") BLOCK_OF("bool") "b = logical_not(x = a);" BLOCK "y = " HALVE("b")},
    LOGIC("logical_or"),
    LOGIC("logical_xor"),
    RECURRENT("lstm", "128", ", " HALF("1, 32") "u2", ", " HALF("1, 32") "c",
              ", initial_c = u2" WORD(recurrent_activation, "sigmoid") WORD(cell_activation, "tanh")),
    {.name = "matmul", BLOCK "x, " HALF("1, 8, 32, 32") "u",
     BLOCK "y = matmul(x = x, y = u" FLAG(transpose_x, false) FLAG(transpose_y, false) ");"},
    POOL("max_pool", ""),
    BINARY("maximum", "x", "z"),
    BINARY("minimum", "x", "z"),
    UNARY("mod", "n", NUMBER(y, 3)),
    BINARY("mul", "x", "z"),
    COMPARISON("not_equal"),
    ADDED("one_hot", "2, 32",
          HALF("2, 32") "m = one_hot(indices = tensor<int32, [2]>([3, 20])" INTEGER(axis, -1)
          INTEGER(one_hot_vector_size, 32) NUMBER(on_value, 4) NUMBER(off_value, 0) ");"),
    PAD("constant"),
    PAD("reflect"),
    SHAPED("pixel_shuffle", "1, 2, 8, 64", INTEGER(upscale_factor, 2)),
    SHAPED("pixel_unshuffle", "1, 32, 2, 16", ", downscale_factor = uint32(2)"),
    BINARY("pow", "p", "u"),
    WITH_WEIGHTS("prelu", HALF("8") "fixed_u", "1, 8, 4, 32", ", alpha = fixed_u"),
    QUANTIZED("quantize"),
    GENERATOR("random_normal", NUMBER(mean, 0) NUMBER(stddev, 1) INTEGER(seed, 1)),
    GENERATOR("random_uniform", NUMBER(low, 0) NUMBER(high, 1) INTEGER(seed, 1)),
    ADDED("range_1d", "32",
          TENSOR("int32", "32") "i = range_1d(start = int32(0)" INTEGER(end, 32) INTEGER(step, 1) ");"
          HALF("32") "m = " HALVE("i")),
    BINARY("real_div", "x", "p"),
    INDEXING("reduce_argmax", "1, 8, 1, 32", INTEGER(axis, 2) FLAG(keep_dims, true)),
    INDEXING("reduce_argmin", "1, 8, 1, 32", INTEGER(axis, 2) FLAG(keep_dims, true)),
    REDUCTION("reduce_l1_norm", "x"),
    REDUCTION("reduce_l2_norm", "x"),
    REDUCTION("reduce_log_sum", "p"),
    REDUCTION("reduce_log_sum_exp", "x"),
    REDUCTION("reduce_max", "x"),
    REDUCTION("reduce_mean", "x"),
    REDUCTION("reduce_min", "x"),
    REDUCTION("reduce_prod", "x"),
    REDUCTION("reduce_sum", "x"),
    REDUCTION("reduce_sum_square", "x"),
    UNARY("relu", "x", ""),
    UNARY("relu6", "n", ""),
    SHAPED("reshape", "1, 4, 4, 64", LIST(shape, 4, "1, 4, 4, 64")),
    ENLARGED("resize_bilinear", TARGET_SIZE WORD(sampling_mode, "DEFAULT")),
    ENLARGED("resize_nearest_neighbor", TARGET_SIZE),
    UNARY("reverse", "x", LIST(axes, 1, "3")),
    RECURRENT("rnn", "32", "", "", ""),
    UNARY("round", "x", ""),
    UNARY("rsqrt", "p", NUMBER(epsilon, 0.001)),
    {.name = "scaled_dot_product_attention", BLOCK "u, " BLOCK "x, " BLOCK "z",
     BLOCK "y = scaled_dot_product_attention(query = u, key = x, value = z);"},
    UNARY("scaled_tanh", "x", NUMBER(alpha, 2) NUMBER(beta, 0.5)),
    SCATTER("scatter", "4, 32", "2, 32", PLACES("2", "[3, 1]") INTEGER(axis, 0)),
    SCATTER("scatter_along_axis", "2, 32", "2, 2", PLACES("2, 2", "[[3, 1], [0, 9]]") INTEGER(axis, 1)),
    SCATTER("scatter_nd", "4, 32", "2, 32", PLACES("2, 1", "[[3], [1]]")),
    {.name = "select", BLOCK "x, " BLOCK "z", ABOVE_ZERO("c", "x") BLOCK "y = select(cond = c, a = x, b = z);"},
    ADDED("shape", "32, 2", TENSOR("int32", "2") "i = shape(x = x);" HALF("2") "m = " HALVE("i")),
    UNARY("sigmoid", "x", ""),
    UNARY("sigmoid_hard", "x", SLOPES),
    UNARY("sign", "x", ""),
    UNARY("silu", "x", ""),
    UNARY("sin", "x", ""),
    UNARY("sinh", "u", ""),
    SHAPED("slice_by_index", "1, 4, 2, 32", LIST(begin, 4, "0, 2, 1, 0") LIST(end, 4, "1, 6, 3, 32")
           ", end_mask = tensor<bool, [4]>([false, false, false, false])"),
    SHAPED("slice_by_size", "1, 4, 2, 32", LIST(begin, 4, "0, 2, 1, 0") LIST(size, 4, "1, 4, 2, 32")),
    SHAPED("sliding_windows", "1, 8, 3, 2, 32", INTEGER(axis, 2) INTEGER(size, 2) INTEGER(stride, 1)),
    UNARY("softmax", "x", INTEGER(axis, 3)),
    UNARY("softplus", "x", ""),
    WITH_WEIGHTS("softplus_parametric", TWO_VECTORS, "1, 8, 4, 32", ", alpha = fixed_u, beta = fixed_p"),
    UNARY("softsign", "x", ""),
    SHAPED("space_to_depth", "1, 32, 2, 16", INTEGER(block_size, 2)),
    {.name = "split", BLOCK "x",
     HALF("1, 4, 4, 32") "y, " HALF("1, 4, 4, 32") "y2 = split(x = x" INTEGER(axis, 1)
     INTEGER(num_splits, 2) ");"},
    UNARY("sqrt", "p", ""),
    UNARY("square", "x", ""),
    SHAPED("squeeze", "8, 4, 32", LIST(axes, 1, "0")),
    {.name = "stack", HALF("1, 4, 32") "x, " HALF("1, 4, 32") "z",
     HALF("1, 2, 4, 32") "y = stack(values = (x, z)" INTEGER(axis, 1) ");"},
    BINARY("sub", "x", "z"),
    UNARY("tan", "u", ""),
    UNARY("tanh", "x", ""),
    UNARY("threshold", "x", NUMBER(alpha, 1)),
    UNARY("thresholded_relu", "x", NUMBER(alpha, 1)),
    SHAPED("tile", "1, 8, 8, 32", LIST(reps, 4, "1, 1, 2, 1")),
    {.name = "topk", BLOCK "x",
     HALF("1, 8, 4, 4") "y, " TENSOR("int32", "1, 8, 4, 4") "i = topk(x = x" INTEGER(k, 4)
     INTEGER(axis, 3) FLAG(ascending, false) ");"},
    SHAPED("transpose", "1, 4, 8, 32", LIST(perm, 4, "0, 2, 1, 3")),
    ENLARGED("upsample_bilinear", FACTORS FLAG(align_corners, false)),
    ENLARGED("upsample_nearest_neighbor", FACTORS),
};
/* clang-format on */

const size_t probe_count = sizeof probes / sizeof *probes;
