/* Files that NumPy itself would not write today. tests/system/test_cli_npy.py has those it does. */

#include <string.h>

#include "client/cli/arrays/npy.h"
#include "tests/unit/cli/suites.h"

#define HEADER(descr, shape) "{'descr': '" descr "', 'fortran_order': False, 'shape': " shape "}"

static FILE *npy_file(const char *header, const void *data, size_t size) {
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(header), 0, header);
    fwrite(data, 1, size, file);
    rewind(file);
    return file;
}

/* Reads the file, and closes it. */
static bool load(FILE *file, tensor_dtype dtype, void *out, error_info *error) {
    npy_header header;
    bool done =
        npy_read_header(file, &header, error) && npy_read_data(file, &header, dtype, out, error);
    fclose(file);
    return done;
}

static const char *const spellings[] = {
    "{'descr': '<i2', 'fortran_order': False, 'shape': (1, 2), }      \n",
    "{\"shape\":(1,2),\"fortran_order\":False,\"descr\":\"<i2\"}",
    "{'descr': '=i2', 'fortran_order': True, 'shape': (1L, 2L)}\r\n",
    " {\n\t'descr' : 'i2' ,\n 'fortran_order' : False , 'shape' : ( 1 , 2 , ) }",
};

START_TEST(other_writers_headers_mean_the_same) {
    const int16_t data[] = {-3, 300};
    float out[2];
    error_info error;
    ck_assert_msg(load(npy_file(spellings[_i], data, sizeof data), DTYPE_FLOAT32, out, &error),
                  "%s", error.message);
    ck_assert(out[0] == -3 && out[1] == 300);
}
END_TEST

static const struct {
    const char *header;
    const char *named;
} bad_headers[] = {
    {"", "damaged header"},
    {"{'descr': '<f4', 'shape': (1,)}", "damaged header"},
    {"{'descr': '<f4", "damaged header"},
    {HEADER("<f4", "(-1,)"), "damaged header"},
    {HEADER("<f4", "(1 1)"), "damaged header"},
    {HEADER("<f4", "(4294967296, 4294967296)"), "impossibly large"},
    {HEADER("<f4", "(99999999999999999999999,)"), "impossibly large"},
    {HEADER("<f4", "(1,1,1,1,1,1,1,1,1)"), "over 8 axes"},
    {HEADER("<f4", "(3,)"), "cut short: 8 of 12 bytes"},
    {HEADER("<i3", "(1,)"), "dtype '<i3'"},
    {HEADER("<c9", "(1,)"), "dtype '<c9'"},
    {HEADER("<", "(1,)"), "dtype '<'"},
};

START_TEST(a_bad_header_is_named) {
    float data[2] = {0};
    error_info error;
    FILE *file = npy_file(bad_headers[_i].header, data, sizeof data);
    ck_assert(!load(file, DTYPE_FLOAT32, data, &error));
    ck_assert_msg(strstr(error.message, bad_headers[_i].named), "%s", error.message);
}
END_TEST

static const struct {
    double value;
    tensor_dtype dtype;
    bool fits;
} edges[] = {
    {-128, DTYPE_INT8, true},        {-129, DTYPE_INT8, false},      {127, DTYPE_INT8, true},
    {128, DTYPE_INT8, false},        {-0.0, DTYPE_UINT8, true},      {-1, DTYPE_UINT8, false},
    {1, DTYPE_BOOL, true},           {2, DTYPE_BOOL, false},         {-0x1p63, DTYPE_INT64, true},
    {0x1p63, DTYPE_INT64, false},    {0x1p63, DTYPE_UINT64, true},   {0x1p64, DTYPE_UINT64, false},
    {65519.99, DTYPE_FLOAT16, true}, {-65520, DTYPE_FLOAT16, false}, {3.4e38, DTYPE_FLOAT32, true},
    {3.5e38, DTYPE_FLOAT32, false},
};

START_TEST(each_dtype_ends_where_it_should) {
    uint64_t out;
    error_info error;
    FILE *file = npy_file(HEADER("<f8", "()"), &edges[_i].value, sizeof(double));
    ck_assert_int_eq(load(file, edges[_i].dtype, &out, &error), edges[_i].fits);
}
END_TEST

START_TEST(large_integers_stay_exact) {
    const uint64_t data[] = {INT64_MAX, (UINT64_C(1) << 53) + 1};
    int64_t out[2];
    error_info error;
    ck_assert(load(npy_file(HEADER("<u8", "(2,)"), data, sizeof data), DTYPE_INT64, out, &error));
    ck_assert_mem_eq(out, data, sizeof data);
}
END_TEST

START_TEST(an_overflow_is_placed_after_chunks_done_in_bulk) {
    static float data[7][10000];
    static uint16_t out[7][10000];
    data[2][1] = 65510; /* Over the largest half, but it rounds down. */
    data[6][123] = 1e6F;
    error_info error;
    FILE *file = npy_file(HEADER("<f4", "(7, 10000)"), data, sizeof data);
    ck_assert(!load(file, DTYPE_FLOAT16, out, &error));
    ck_assert_str_eq(error.message, "its element [6, 123], 1000000, is out of range");
    ck_assert_uint_eq(out[2][1], 0x7bff);
}
END_TEST

START_TEST(a_stream_cut_anywhere_is_called_cut) {
    char whole[128] = "\x93NUMPY\x01\x00\x37\x00" HEADER("<f4", "(2,)");
    size_t size = 10 + 0x37 + 2 * sizeof(float);
    float out[2];
    error_info error;
    ck_assert(load(fmemopen(whole, size, "r"), DTYPE_FLOAT32, out, &error));
    while (--size > 0) {
        ck_assert(!load(fmemopen(whole, size, "r"), DTYPE_FLOAT32, out, &error));
        ck_assert_msg(strstr(error.message, "cut short"), "%zu: %s", size, error.message);
    }
}
END_TEST

void add_npy_tests(TCase *tests) {
    tcase_add_loop_test(tests, other_writers_headers_mean_the_same, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_bad_header_is_named, 0, COUNT_OF(bad_headers));
    tcase_add_loop_test(tests, each_dtype_ends_where_it_should, 0, COUNT_OF(edges));
    tcase_add_test(tests, large_integers_stay_exact);
    tcase_add_test(tests, an_overflow_is_placed_after_chunks_done_in_bulk);
    tcase_add_test(tests, a_stream_cut_anywhere_is_called_cut);
}
