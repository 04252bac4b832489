/* shaping.c, shuffling.c and generators.c. */
#include "tests/unit/cpu/snippet.h"

#define SIX "fp32[2,3] x = 1 2 3 4 5 6"
#define TWO_BY_TWO "int32[2]([2, 2])"

static const snippet cases[] = {
    {SIX, "fp32[1,2,3,1] y = expand_dims(x = x, axes = int32[2]([-1, 0]));", "y = 1 2 3 4 5 6"},
    {"fp32[1,2,1] x = 1 2",
     "fp32[2] y = squeeze(x = x); fp32[1,2] z = squeeze(x = x, axes = int32[2]([1, 2]));",
     "y = 1 2; z = 1 2"},
    {"fp32[2,1,2] x = 1 2 3 4",
     "fp32[2,2] y = flatten2d(x = x, axis = int32(-1)); fp32[1,4] z = flatten2d(x = x, axis = "
     "int32(0));",
     "y = 1 2 3 4; z = 1 2 3 4"},
    {SIX "; fp32[5,3,1] a; fp32[4,2] b",
     "fp32[3,1,2] y = reshape_like(x = x, ref_tensors = (a, b), begins = (int32(1), int32(-1)), "
     "ends = (int32(0), int32(2)), end_masks = (bool(true), bool(false)));",
     "y = 1 2 3 4 5 6"},
    {"int32[2,2] x = 1 2 3 4", "int32[4,4] y = tile(x = x, reps = " TWO_BY_TWO ");",
     "y = 1 2 1 2 3 4 3 4 1 2 1 2 3 4 3 4"},
    {SIX, "fp32[2,3] y = reverse(x = x); fp32[2,3] z = reverse(x = x, axes = int32[1]([0]));",
     "y = 6 5 4 3 2 1; z = 4 5 6 1 2 3"},
    {"fp32[2,5] x = 0 1 2 3 4 5 6 7 8 9",
     "fp32[2,2,3] y = sliding_windows(x = x, axis = int32(1), size = int32(3), stride = int32(2));",
     "y = 0 1 2 2 3 4 5 6 7 7 8 9"},

    {"fp32[1,8,1,1] x = 0 1 2 3 4 5 6 7",
     "fp32[1,2,2,2] y = depth_to_space(x = x, block_size = int32(2));"
     "fp32[1,2,2,2] z = pixel_shuffle(x = x, upscale_factor = int32(2));",
     "y = 0 2 4 6 1 3 5 7; z = 0 1 2 3 4 5 6 7"},
    {"fp32[1,4,1,2] x = 0 1 2 3 4 5 6 7",
     "fp32[1,1,2,4] y = depth_to_space(x = x, block_size = int32(2));"
     "fp32[1,1,2,4] z = pixel_shuffle(x = x, upscale_factor = int32(2));",
     "y = 0 2 1 3 4 6 5 7; z = 0 2 1 3 4 6 5 7"},
    {"fp32[1,2,2,4] x = 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15",
     "fp32[1,8,1,2] y = space_to_depth(x = x, block_size = int32(2));"
     "fp32[1,8,1,2] z = pixel_unshuffle(x = x, downscale_factor = uint32(2));",
     "y = 0 2 8 10 1 3 9 11 4 6 12 14 5 7 13 15; z = 0 2 1 3 4 6 5 7 8 10 9 11 12 14 13 15"},
    {"fp32[1,1,2,3] x = 1 2 3 4 5 6",
     "int32[2,2] p = const()[val = int32[2,2]([[0, 0], [1, 0]])];"
     "fp32[4,1,1,2] y = space_to_batch(x = x, block_shape = " TWO_BY_TWO ", paddings = p);"
     "fp32[1,1,2,3] z = batch_to_space(x = y, block_shape = " TWO_BY_TWO ", crops = p);",
     "y = 0 2 1 3 0 5 4 6; z = 1 2 3 4 5 6"},
    {"fp32[1,3,3] x = 1 2 3 4 5 6 7 8 9",
     "fp32[1,2,1] y = crop(x = x, crop_height = int32[2]([1, 0]), crop_width = int32[2]([0, 2]));",
     "y = 4 7"},

    {SIX,
     "int32[2] s = shape(x = x); fp16[?,?] y = fill(shape = s, value = fp16(1.5));"
     "fp32[2,3] z = fill_like(ref_tensor = x);",
     "s = 2 3; y = 1.5 1.5 1.5 1.5 1.5 1.5; z = 0 0 0 0 0 0"},
    {"",
     "int32[?] y = range_1d(start = int32(5), end = int32(-2), step = int32(-3));"
     "fp32[3] z = range_1d(start = fp32(1), end = fp32(2.25), step = fp32(0.5));"
     "int32[0] none = range_1d(start = int32(5), end = int32(2), step = int32(1));",
     "y = 5 2 -1; z = 1 1.5 2; none ="},
    {"int32[3] i = 1 0 7",
     "int32[3,2] y = one_hot(indices = i, one_hot_vector_size = int32(2));"
     "fp32[2,3] z = one_hot(indices = i, one_hot_vector_size = int32(2), axis = int32(0), "
     "on_value = fp32(5), off_value = fp32(-1));",
     "y = 0 1 1 0 0 0; z = -1 5 -1 5 -1 -1"},
    {"fp32[3,3] x = 1 2 inf 4 5 6 7 8 9",
     "fp32[3,3] y = band_part(x = x, lower = int32(1), upper = int32(0));"
     "fp32[3,3] z = band_part(x = x, lower = int32(0));",
     "y = 1 0 0 4 5 0 0 8 9; z = 1 2 inf 0 5 6 0 0 9"},
};

static const bad_snippet bad_cases[] = {
    {SIX, "fp32[?,?] y = tile(x = x, reps = int32[2]([65536, 65536]));", CODE_REFUSED, "limit"},
    /* What coremltools has made of expand(4, -1): it divides the -1 by the axis's size. */
    {SIX,
     "int32[2] s = shape(x = x); int32[2] r = real_div(x = int32[2]([4, -1]), y = s);"
     "fp32[?,?] y = tile(x = x, reps = r);",
     CODE_INVALID_MODEL, "`reps` is 0 for axis 1"},
    {SIX "; int32[2] r", "fp32[?,?] y = tile(x = x, reps = r);", CODE_REFUSED, "`reps` depends"},
    {SIX, "fp32[?,?,?] y = sliding_windows(x = x, axis = int32(1), size = int32(4));",
     CODE_INVALID_MODEL, "only 3 elements"},
    {"fp32[1,6,1,1] x", "fp32[?,?,?,?] y = depth_to_space(x = x, block_size = int32(2));",
     CODE_INVALID_MODEL, "no multiple of 4"},
    {"fp32[1,3,3] x",
     "fp32[?,?,?] y = crop(x = x, crop_height = " TWO_BY_TWO ", crop_width = " TWO_BY_TWO ");",
     CODE_INVALID_MODEL, "size -1"},
    {"", "int32[?] y = range_1d(start = int32(0), end = int32(2), step = int32(0));",
     CODE_INVALID_MODEL, "does not end"},
    {SIX, "int32[?,2] y = non_zero(x = x);", CODE_REFUSED, "`x` depends on the values"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_shaping_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
}
