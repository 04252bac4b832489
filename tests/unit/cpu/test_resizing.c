/* resizing.c, sampling.c and suppression.c. Resizing the ramp 0 1 ... shows where samples fall. */
#include "tests/unit/cpu/snippet.h"

#define BILINEAR(name, width, mode)                                                                \
    "fp32[1,1," width "] " name " = resize_bilinear(x = x, target_size_width = int32(" width       \
    "), sampling_mode = string(\"" mode "\"));"
#define ROW "fp32[1,1,1,3] x = 1 2 3; fp32[1,1,4,2] at = -1.5 0 0.25 0 2.5 0 4 0"
#define RESAMPLE(name, kind, edge, scale, aligns)                                                  \
    "fp32[?,?,?,?] " name " = resample(x = x, coordinates = at, sampling_mode = string(\"" kind    \
    "\"), padding_mode = string(\"" edge                                                           \
    "\"), padding_value = fp32(9), coordinates_mode = string(\"" scale                             \
    "\"), align_corners = bool(" aligns "));"
#define IN_PIXELS(name, edge) RESAMPLE(name, "bilinear", edge, "unnormalized", "true")
#define IMAGES "fp32[2,1,3,3] x = 0 1 2 3 4 5 6 7 8 10 11 12 13 14 15 16 17 18"
#define TWO_CORNERS                                                                                \
    "target_width = int32(2), target_height = int32(2), sampling_mode = string(\"ALIGN_CORNERS\")"

static const snippet cases[] = {
    {"fp32[1,1,1,3] x = 1 2 3; fp32[1,1,2,2] at = 0.5 0 -0.5 0",
     RESAMPLE("y", "nearest", "constant", "unnormalized", "true"), "y = 2 9"},
    /* As a float, 0.7 is a little less, and 10 times that is under 7. */
    {"fp32[1,1,10] x = 0 1 2 3 4 5 6 7 8 9",
     "fp32[1,1,7] y = upsample_nearest_neighbor(x = x, scale_factor_width = fp32(0.7));",
     "y = 0 1 2 4 5 7 8"},
    {"fp32[1,1,2] x = 0 1",
     BILINEAR("a", "5", "DEFAULT") BILINEAR("b", "5", "STRICT_ALIGN_CORNERS")
         BILINEAR("c", "5", "OFFSET_CORNERS") BILINEAR("d", "5", "UNALIGN_CORNERS")
             BILINEAR("e", "1", "ALIGN_CORNERS") BILINEAR("f", "1", "STRICT_ALIGN_CORNERS"),
     "a = 0 0.4 0.8 1 1; b = 0 0.25 0.5 0.75 1; c = 0.1 0.3 0.5 0.7 0.9; d = 0 0.1 0.5 0.9 1;"
     "e = 0.5; f = 0"},
    {"fp32[1,2,2] x = 0 2 4 6",
     "fp32[1,3,3] y = upsample_bilinear(x = x, scale_factor_height = fp32(1.5), scale_factor_width "
     "= fp32(1.9));"
     "fp32[1,2,4] z = upsample_bilinear(x = x, scale_factor_width = int32(2), align_corners = "
     "bool(false));",
     "y = 0 1 2 2 3 4 4 5 6; z = 0 0.5 1.5 2 4 4.5 5.5 6"},
    {"fp32[1,1,2] x = 0 1",
     "fp32[1,2,3] y = upsample_nearest_neighbor(x = x, scale_factor_height = int32(2), "
     "scale_factor_width = fp32(1.5));"
     "fp32[1,1,3] z = resize_nearest_neighbor(x = x, target_size_height = int32(1), "
     "target_size_width = int32(3));",
     "y = 0 0 1 0 0 1; z = 0 1 1"},
    {"fp32[2,1] x = 0 3",
     "fp32[3,1] y = resize(x = x, shape = int32[2]([3, 0]), resized_dims = uint32(2));"
     "fp32[2,2] z = resize(x = x, shape = int32[2]([9, 2]), resized_dims = uint32(1), "
     "interpolation_mode = string(\"NEAREST_NEIGHBOR\"));",
     "y = 0 2 3; z = 0 0 3 3"},

    {ROW,
     IN_PIXELS("a", "constant") IN_PIXELS("b", "border") IN_PIXELS("c", "reflection")
         IN_PIXELS("d", "symmetric"),
     "a = 9 1.25 6 9; b = 1 1.25 3 3; c = 2.5 1.25 2.5 1; d = 1.5 1.25 3 2"},
    {"fp32[1,2,1,3] x = 1 2 3 4 5 6; fp32[1,2,1,2] at = 0.2 0.5 0.8 0.5",
     RESAMPLE("a", "bilinear", "border", "normalized_minus_one_to_one", "true")
         RESAMPLE("b", "bilinear", "border", "normalized_zero_to_one", "false")
             RESAMPLE("c", "nearest", "border", "normalized_zero_to_one", "true"),
     "a = 2.2 2.8 5.2 5.8; b = 1.1 2.9 4.1 5.9; c = 1 3 4 6"},
    {"fp32[1,1,1,3] x = 1 2 3; fp32[1,1,4,2] at = nan 0 inf 0 -3e38 0 0 1e20",
     IN_PIXELS("a", "constant") IN_PIXELS("b", "border"), "a = 9 9 9 9; b = 9 3 1 1"},
    /* The first image is transposed; the second moves left by half its width. */
    {"fp32[2,1,2,2] x = 1 2 3 4 2 4 6 8; fp32[2,6] m = 0 1 0 1 0 0 1 0 1 0 1 0",
     "fp32[2,1,2,2] y = affine(x = x, transform_matrix = m, output_height = int32(2), output_width "
     "= int32(2), "
     "coordinates_mode = string(\"normalized_minus_one_to_one\"));",
     "y = 1 3 2 4 3 2 7 4"},
    {IMAGES "; fp32[2,4] b = 0 1 2 2 1 1 0 3; int32[2] i = 1 0",
     "fp32[2,1,2,2] y = crop_resize(x = x, boxes = b, box_indices = i, pad_value = "
     "fp32(-1), " TWO_CORNERS ");",
     "y = 11 12 17 18 4 -1 1 -1"},
    {IMAGES "; fp32[1,1,4,1,1] r = 0.75 0.5 0.5 1",
     "fp32[1,2,1,2,2] y = crop_resize(x = x, roi = r, normalized_coordinates = bool(true), "
     "box_coordinate_mode = string(\"CENTER_SIZE_WIDTH_FIRST\"), " TWO_CORNERS ");",
     "y = 1 2 7 8 11 12 17 18", .opset = 16},
    {IMAGES "; fp32[1,1,5,1,1] r = 1 0 0 2 2",
     "fp32[1,1,1,2,2] y = crop_resize(x = x, roi = r, spatial_scale = fp32(0.5), " TWO_CORNERS ");",
     "y = 10 11 13 14", .opset = 15},

    /* Boxes 0 and 1 overlap by 0.6 of their union; box 2 is apart, and box 3 scores too low. */
    {"fp32[1,4,4] b = 0 0 4 4 1 0 4 4 9 9 1 1 20 20 1 1; fp32[1,4,2] s = 0.5 0 0 0.9 0.7 0 0.1 0",
     "fp32[1,3,4] y, fp32[1,3,2] z, int32[1,3] i, int32[1] n = non_maximum_suppression(boxes = b, "
     "scores = s, "
     "iou_threshold = fp32(0.55), score_threshold = fp32(0.2), max_boxes = int32(3));",
     "y = 1 0 4 4 9 9 1 1 0 0 0 0; z = 0 0.9 0.7 0 0 0; i = 1 2 -1; n = 2", .opset = 16},
    {"fp32[1,4,2] b = 0 1 0 0 4 4 4 4; fp32[1,2,2] s = 0.5 0 0 0.9",
     "fp32[1,4,2] y, fp32[1,2,2] z, int32[1,2] i = non_maximum_suppression(boxes = b, scores = s, "
     "iou_threshold = fp32(0.55), max_boxes = int32(2), per_class_suppression = bool(true));",
     "y = 1 0 0 0 4 4 4 4; z = 0 0.5 0.9 0; i = 1 0"},
};

static const bad_snippet bad_cases[] = {
    {"fp32[1,2,2] x", "fp32[?,?,?] y = upsample_bilinear(x = x, scale_factor_width = fp32(nan));",
     CODE_INVALID_MODEL, "`scale_factor_width`"},
    {"fp32[1,1,0] x", BILINEAR("y", "5", "DEFAULT"), CODE_INVALID_MODEL, "is empty"},
    {"fp32[2,1,2,2] x; fp32[1,1,1,2] at", IN_PIXELS("y", "border"), CODE_INVALID_MODEL,
     "needs shape [2, 1, 1, 2]"},
    {IMAGES "; fp32[2,4] b",
     "fp32[2,1,1,1] y = crop_resize(x = x, boxes = b, sampling_mode = "
     "string(\"UNALIGN_CORNERS\"));",
     CODE_REFUSED, "`crop_resize`"},
};

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_resizing_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
}
