#include <math.h>

#include "tests/unit/library/suites.h"

START_TEST(a_weight_file_has_apples_layout) {
    /* clang-format off */
    static const uint8_t expected[260] = {
        [0] = 2, [4] = 2,
        [64] = 0xEF, 0xBE, 0xAD, 0xDE, [68] = 4, [72] = 3, [80] = 128,
        [128] = 1, 2, 0xFD,
        [192] = 0xEF, 0xBE, 0xAD, 0xDE, [196] = 2, [200] = 4, [209] = 1,
        [256] = 0, 0, 0x80, 0x3F,
    };
    /* clang-format on */
    aneb_weights *weights = NULL;
    uint64_t offset = 0;
    assert_ok(aneb_weights_create(&weights));
    assert_ok(aneb_weights_add(weights, ANEB_INT8, (int8_t[]){1, 2, -3}, 3, &offset));
    ck_assert_uint_eq(offset, 64);
    assert_fails(aneb_weights_add(weights, ANEB_FLOAT64, expected, 8, &offset),
                 ANEB_INVALID_ARGUMENT, "float64");
    assert_fails(aneb_weights_add(weights, ANEB_FLOAT16, expected, 3, &offset),
                 ANEB_INVALID_ARGUMENT, "3 bytes");
    assert_ok(aneb_weights_add(weights, ANEB_FLOAT32, &(float){1}, 4, &offset));
    ck_assert_uint_eq(offset, 192);
    size_t bytes = 0;
    const void *file = aneb_weights_data(weights, &bytes);
    ck_assert_uint_eq(bytes, sizeof expected);
    ck_assert_mem_eq(file, expected, sizeof expected);
    aneb_weights_free(weights);
}

START_TEST(overflow_of_float16_is_noticed_anywhere) {
    enum {
        COUNT = 150
    };
    float values[COUNT] = {65519.99F, -INFINITY, NAN};
    uint16_t halves[COUNT];
    ck_assert(aneb_float16_from_float32(halves, values, COUNT));
    ck_assert_uint_eq(halves[0], 0x7BFF);
    for (size_t i = 3; i < COUNT; i++) {
        values[i] = -65520;
        ck_assert(!aneb_float16_from_float32(halves, values, COUNT));
        ck_assert_uint_eq(halves[i], 0xFC00);
        values[i] = 0;
    }
}

void add_weight_tests(TCase *tests) {
    tcase_add_test(tests, a_weight_file_has_apples_layout);
    tcase_add_test(tests, overflow_of_float16_is_noticed_anywhere);
}
