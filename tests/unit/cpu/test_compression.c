#include "tests/unit/cpu/snippet.h"

static const snippet cases[] = {
    {"fp32[6] x = 0.25 0.75 -1.25 1000 -1000 0",
     "int8[6] y = quantize(input = x, scale = fp32(0.5), output_dtype = string(\"int8\"));"
     "uint8[6] z = quantize(input = x, scale = fp32(0.5), zero_point = uint8(3), "
     "output_dtype = string(\"uint8\"));",
     "y = 0 2 -2 127 -128 0; z = 3 5 1 255 0 3"},
    {"int8[2,2] x = -128 127 1 2",
     "fp16[2,2] y = dequantize(input = x, scale = fp16[2]([1, 0.5]), "
     "zero_point = int8[2]([127, -1]), axis = int32(0));",
     "y = -255 0 1 1.5"},
    {"",
     "fp32[2,2] y = constexpr_affine_dequantize()[quantized_data = uint8[2,2]([[0, 255], [3, 4]]), "
     "zero_point = uint8(2), scale = fp32[2]([2, -1]), axis = int32(-1)];",
     "y = -4 -253 2 -2"},
    {"",
     "fp32[1] y = constexpr_cast()[source_val = fp16[1]([0.1]), output_dtype = string(\"fp32\")];",
     "y = 0.0999755859375", 1e-9},
    {"",
     "fp32[2,4] y = constexpr_blockwise_shift_scale(data = int4[2,4]([[-8, 7, 1, 2], [3, 4, 5, "
     "6]]), "
     "scale = fp32[2,2]([[1, 2], [3, 4]]), offset = int4[2,2]([[0, 1], [-1, 5]]));",
     "y = -8 7 0 2 12 15 0 4"},
    /* 0b11100100 holds 0, 1, 2, 3 from its low end. */
    {"",
     "fp32[5] y = constexpr_lut_to_dense()[indices = uint8[2]([228, 2]), "
     "lut = fp32[4]([10, 11, 12, 13]), shape = uint32[1]([5])];",
     "y = 10 11 12 13 12", .opset = 16},
    /* Three bits each, 1 2 7 5: the third crosses a byte. */
    {"",
     "int8[4] y = constexpr_lut_to_dense()[indices = uint8[2]([209, 11]), "
     "lut = int8[8]([0, -1, -2, -3, -4, -5, -6, -7]), shape = uint32[1]([4])];",
     "y = -1 -2 -7 -5", .opset = 16},
    {"fp32[2,1,2,1] t = 10 11 20 21",
     "fp32[4,2] y = constexpr_lut_to_dense(indices = uint1[4,2]([[0, 1], [1, 1], [1, 0], [0, 0]]), "
     "lut = t);",
     "y = 10 11 11 11 21 20 20 20"},
    {"fp32[1,1,2,2] t = 1 2 3 4",
     "fp32[2,2] y = constexpr_lut_to_dense(indices = uint1[1,2]([[1, 0]]), lut = t, vector_axis = "
     "int32(0));",
     "y = 3 1 4 2"},
    {"",
     "fp32[9] y = constexpr_sparse_to_dense()[nonzero_data = fp32[3]([7, 8, 9]), "
     "mask = uint8[2]([10, 1]), shape = uint32[1]([9])];",
     "y = 0 7 0 8 0 0 0 0 9", .opset = 16},
    {"",
     "uint1[4] m, fp32[2] v = constexpr_sparse_blockwise_shift_scale(data_mask = uint1[4]([0, 1, "
     "1, 0]), "
     "nonzero_data = int8[2]([5, 6]), scale = fp32[2]([2, 3]), offset = int8[2]([1, 2]));"
     "fp32[4] y = constexpr_sparse_to_dense(nonzero_data = v, mask = m);",
     "y = 0 8 12 0"},
    {"fp32[1,2,2] t = 1 2 3 4",
     "uint1[6] m, fp32[4] v = constexpr_lut_to_sparse(indices_mask = uint1[3]([1, 0, 1]), "
     "indices_nonzero_data = uint1[2]([1, 0]), lut = t, vector_axis = int32(0));"
     "fp32[6] y = constexpr_sparse_to_dense(nonzero_data = v, mask = m);",
     "y = 3 4 0 0 1 2"},
};

static const bad_snippet bad_cases[] = {
    {"int8[2,2] x", "fp32[2,2] y = dequantize(input = x, scale = fp32[2]([1, 2]));",
     CODE_INVALID_MODEL, "`axis` is missing"},
    {"int8[3] x", "fp32[3] y = constexpr_blockwise_shift_scale(data = x, scale = fp32[2]([1, 2]));",
     CODE_INVALID_MODEL, "do not divide"},
    {"",
     "fp32[9] y = constexpr_lut_to_dense()[indices = uint8[1]([0]), lut = fp32[2]([1, 2]), "
     "shape = uint32[1]([9])];",
     CODE_INVALID_MODEL, "need 2"},
    {"fp32[1,2,1] t", "fp32[1] y = constexpr_lut_to_dense(indices = uint4[1]([9]), lut = t);",
     CODE_INVALID_MODEL, "indices of uint4"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_compression_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
}
