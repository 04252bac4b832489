/* The parts of the ane engine that need no framework: encodings, layouts and errors. */
#include <string.h>

#include "daemon/engine/ane/api.h"
#include "daemon/engine/ane/failure.h"
#include "daemon/engine/ane/layout.h"
#include "tests/unit/unit.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ENGINE "com.apple.appleneuralengine"

static const struct {
    const char *encoding;
    const char *expected;
    bool matches;
} encodings[] = {
    {"B44@0:8@16@24I32^@36", "B@@I^@", true}, /* Apple silicon */
    {"c44@0:8@16@24I32^@36", "B@@I^@", true}, /* Intel */
    {"C44@0:8@16@24I32o^@36", "B@@I^@", true},
    {"@24@0:8^{__IOSurface=}16", "@^", true},
    {"@24@0:8r^{outer={inner=i8}}16", "@^", true},
    {"@24@0:8^v16", "@^", true},
    {"Vv16@0:8", "v", true},
    {"B48@0:8@16@24Q32^@40", "B@@I^@", false},
    {"B36@0:8@16@24I32", "B@@I^@", false},
    {"B52@0:8@16@24I32^@36@44", "B@@I^@", false},
    {"B44@0:8@16@24I32^v36", "B@@I^@", false},
    {"@24@0:8^@16", "@^", false},
    {"@24@0:8@16", "@^", false},
    {"@24@0:8^{cut", "@^@", false},
    {"", "v", false},
};

START_TEST(compares_encodings) {
    ck_assert_int_eq(api_encoding_matches(encodings[_i].encoding, encodings[_i].expected),
                     encodings[_i].matches);
}

/* Sizes and strides are in the order batch, depth, channel, height, width. */
static const struct {
    tensor_layout declared;
    reported_tensor reported;
    uint64_t strides[TENSOR_MAX_RANK];
    uint64_t bytes;
} layouts[] = {
    /* Published from a Mac. */
    {{DTYPE_FLOAT16, 4, {1, 4, 1, 4}, {0}},
     {"Float16", {1, 1, 4, 1, 4}, {256, 256, 64, 64}, 1},
     {256, 64, 8, 2},
     256},
    /* The "49 KB minimum": 768 channels of one element each. */
    {{DTYPE_FLOAT16, 4, {1, 768, 1, 1}, {0}},
     {"Float16", {1, 1, 768, 1, 1}, {49152, 49152, 64, 64}, 1},
     {49152, 64, 2, 2},
     49152},
    /* A lower rank, whichever axes Apple gives it; with no depth or interleave reported. */
    {{DTYPE_FLOAT32, 2, {3, 21}, {0}},
     {"Float32", {1, 0, 1, 3, 21}, {384, 0, 384, 128}, 0},
     {128, 4},
     384},
    {{DTYPE_INT8, 2, {3, 21}, {0}},
     {"Int8", {3, 1, 21, 1, 1}, {1344, 1344, 64, 64}, 1},
     {1344, 64},
     4032},
    /* Rank 5, where depth comes before channels, even if they are as many. */
    {{DTYPE_FLOAT16, 5, {1, 2, 3, 4, 5}, {0}},
     {"Float16", {1, 2, 3, 4, 5}, {1536, 768, 256, 64}, 1},
     {1536, 768, 256, 64, 2},
     1536},
    {{DTYPE_FLOAT16, 5, {1, 2, 2, 4, 5}, {0}},
     {"Float16", {1, 2, 2, 4, 5}, {1024, 512, 256, 64}, 1},
     {1024, 512, 256, 64, 2},
     1024},
};

START_TEST(takes_reported_strides) {
    engine_tensor found;
    error_info error;
    ck_assert_msg(layout_from_report(&layouts[_i].declared, &layouts[_i].reported, &found, &error),
                  "%s", error.message);
    ck_assert_mem_eq(found.layout.strides, layouts[_i].strides, sizeof found.layout.strides);
    ck_assert_uint_eq(found.bytes, layouts[_i].bytes);
}

static const struct {
    reported_tensor reported;
    const char *cause;
} doubts[] = {
    {{"Float16", {0}, {0}, 0}, "scalar"},
    {{"Float16", {1, 1, 2, 2, 5}, {256, 256, 128, 64}, 4}, "interleaved"},
    {{"Float32", {1, 1, 2, 2, 5}, {256, 256, 128, 64}, 1}, "Float32"},
    {{"Float16", {1, 1, 5, 2, 2}, {640, 640, 128, 64}, 1}, "another shape"},
    {{"Float16", {1, 1, 1, 2, 5}, {128, 128, 128, 64}, 1}, "another shape"},
    {{"Float16", {1, 1, 2, 2, 5}, {256, 256, 128, 0}, 1}, "no strides"},
    {{"Float16", {1, 1, 2, 2, 5}, {256, 256, INT64_MAX, 64}, 1}, "impossible"},
};

START_TEST(refuses_a_layout_in_doubt) {
    tensor_layout declared = {.dtype = DTYPE_FLOAT16, .rank = 3, .shape = {2, 2, 5}};
    engine_tensor found;
    error_info error;
    ck_assert(!layout_from_report(&declared, &doubts[_i].reported, &found, &error));
    ck_assert_int_eq(error.code, CODE_REFUSED);
    ck_assert_msg(strstr(error.message, doubts[_i].cause), "%s", error.message);
}

static const struct {
    apple_failure failure;
    failure_step step;
    error_code code;
    const char *cause;
} failures[] = {
    {{ENGINE, 6, false, "Program load failure (0x50004)"}, STEP_LOAD, CODE_BUSY, "no free slot"},
    {{ENGINE, 4, false, "Program load failure (0x20004)"}, STEP_LOAD, CODE_BUSY, "does not fit"},
    {{ENGINE, 53, false, ""}, STEP_LOAD, CODE_BUSY, "out of memory"},
    {{ENGINE, 6, false, "Program load failure (0x10004)"}, STEP_LOAD, CODE_BUSY, "resources"},
    {{ENGINE, 6, false, "Program load failure (0x5)"}, STEP_LOAD, CODE_BUSY, "resources"},
    {{ENGINE, 6, false, "bad program image"}, STEP_LOAD, CODE_REFUSED, "driver"},
    {{ENGINE, 54, false, ""}, STEP_LOAD, CODE_BUSY, "no free slot"},
    {{ENGINE, 6, false, "no ANE resources (transient; retry)"}, STEP_LOAD, CODE_BUSY, "slot"},
    {{ENGINE, 6, false, "no memory (transient; retry under"}, STEP_LOAD, CODE_BUSY, "of memory"},
    {{ENGINE, 6, false, "power-on failed (transient; retry)"}, STEP_LOAD, CODE_DEVICE, "ready"},
    {{ENGINE, 10, false, ""}, STEP_COMPILE, CODE_DEVICE, "files"},
    {{ENGINE ".compiler", 1, false, "verifyBundleAtPath"}, STEP_COMPILE, CODE_DEVICE, "files"},
    {{ENGINE, 8, false, "Failed with status=0x1d"}, STEP_EVAL, CODE_DEVICE, "too small"},
    {{ENGINE, 23, false, ""}, STEP_EVAL, CODE_NOT_FOUND, "forgotten"},
    {{ENGINE, 3, false, ""}, STEP_EVAL, CODE_NOT_FOUND, "timed out"},
    {{ENGINE, 3, false, ""}, STEP_COMPILE, CODE_DEVICE, "timed out"},
    {{ENGINE, 1, false, ""}, STEP_COMPILE, CODE_DEVICE, "entitlement"},
    {{ENGINE, 999, false, "new"}, STEP_COMPILE, CODE_DEVICE, "999: new"},
    {{ENGINE ".compiler", 1, false, "InvalidMILProgram"}, STEP_COMPILE, CODE_REFUSED, "its MIL"},
    {{ENGINE ".compiler", 1, false, "CompilationFailure"}, STEP_COMPILE, CODE_REFUSED, "this chip"},
    {{ENGINE ".compiler", 1, true, "CompilationFailure"}, STEP_COMPILE, CODE_DEVICE, "restarted"},
    {{"", 0, false, ""}, STEP_EVAL, CODE_DEVICE, "aneb doctor"},
};

START_TEST(explains_apples_errors) {
    error_info error;
    failure_explain(&failures[_i].failure, failures[_i].step, &error);
    ck_assert_int_eq(error.code, failures[_i].code);
    ck_assert_msg(strstr(error.message, failures[_i].cause), "%s", error.message);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, compares_encodings, 0, COUNT(encodings));
    tcase_add_loop_test(tests, takes_reported_strides, 0, COUNT(layouts));
    tcase_add_loop_test(tests, refuses_a_layout_in_doubt, 0, COUNT(doubts));
    tcase_add_loop_test(tests, explains_apples_errors, 0, COUNT(failures));
}
