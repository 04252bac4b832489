/* Weight files: on spec, off spec as hand-written builders make them, and broken. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/mil/text/parse.h"
#include "daemon/mil/weights.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "tests/unit/unit.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum {
    FILE_BYTES = 512
};

/* A file with one record, of the fp16 values 1, 2 and -3, and a program that asks for them. */
typedef struct {
    uint32_t count;
    uint32_t version;
    uint64_t record_at;
    uint32_t type;
    uint64_t size;
    uint64_t data_offset;
    size_t file_size;
    uint64_t asked_offset;
    const char *outcome; /* Part of the fault or of the error; "" for a file that is on spec. */
} weight_case;

static const weight_case usable[] = {
    {1, 2, 64, 1, 6, 128, 134, 64, ""},
    {3, 2, 192, 1, 6, 256, 320, 192, ""},
    {1, 2, 192, 1, 6, 256, 320, 192, "too few records"},
    {2, 2, 135, 1, 6, 199, 205, 135, "not aligned"},
    {1, 2, 64, 1, 64, 128, 192, 64, "larger than its tensor"},
    {1, 2, 64, 4, 524288, 0, 134, 64, "no data offset"},
    {0, 0, 0, 1, 524288, 0, 70, 0, "no data offset"},
};

static const weight_case broken[] = {
    {1, 2, 64, 1, 6, 128, 133, 64, "w.bin is cut off: it ends at 133 bytes"},
    {1, 2, 64, 1, 6, 128, 100, 64, "w.bin ends at 100 bytes, before the record at offset 64"},
    {1, 2, 64, 1, 6, 128, 0, 64, "w.bin is cut off: it has 0 bytes"},
    {1, 2, 64, 1, 6, 128, 134, 128, "not the data after it: try 64"},
    {1, 2, 64, 1, 6, 128, 512, 256, "w.bin has no record at offset 256"},
    {1, 2, 64, 1, 6, 128, 134, 0, "w.bin has no record at offset 0"},
    {1, 2, 64, 1, 6, 128, 134, UINT64_MAX - 3, "before the record at offset 18446744073709551612"},
    {1, 2, 64, 1, 6, UINT64_MAX - 3, 134, 64, "w.bin is cut off"},
    {1, 2, 64, 2, 12, 128, 140, 64, "holds fp32, but the value is tensor<fp16, [3]>"},
    {1, 2, 64, 1, 4, 128, 134, 64, "holds 4 bytes, but tensor<fp16, [3]> needs 6"},
    {1, 7, 64, 1, 6, 128, 134, 64, "w.bin is not a weight file"},
};

static void lay_out(const weight_case *test, uint8_t bytes[FILE_BYTES]) {
    static const uint8_t sentinel[] = {0xef, 0xbe, 0xad, 0xde};
    static const uint8_t data[] = {0x00, 0x3c, 0x00, 0x40, 0x00, 0xc2};
    uint8_t *record = bytes + test->record_at;
    memcpy(bytes, &test->count, 4);
    memcpy(bytes + 4, &test->version, 4);
    memcpy(record, sentinel, 4);
    memcpy(record + 4, &test->type, 4);
    memcpy(record + 8, &test->size, 8);
    memcpy(record + 16, &test->data_offset, 8);
    memcpy(record + 64, data, sizeof data);
}

/* With no `bytes`, the file is absent. The program stays valid after the folder has gone. */
static bool map(const void *bytes, size_t size, uint64_t offset, mil_program **out,
                error_info *error) {
    char folder[] = "/tmp/aneb test XXXXXX";
    path_buffer path;
    require_memory(mkdtemp(folder));
    char *text =
        format_string("program(1.3){func f<ios18>(){\nf(a = tensor<fp16, [3]>(BLOBFILE(path"
                      " = string(\"@model_path/./a//../w.bin\"), offset = uint64(%llu))));"
                      "}->();}",
                      (unsigned long long)offset);
    ck_assert(!bytes || file_write(path_join(path, folder, "w.bin"), bytes, size, error));
    ck_assert(file_write(path_join(path, folder, "model.mil"), text, strlen(text), error));
    ck_assert_msg(mil_parse_file(path, 0, out, error), "%s", error->message);
    bool mapped = mil_weights_map(*out, folder, error);
    remove_tree(folder);
    free(text);
    return mapped;
}

START_TEST(usable_files_give_their_values) {
    const weight_case *test = &usable[_i];
    uint8_t bytes[FILE_BYTES] = {0};
    lay_out(test, bytes);
    mil_program *program;
    error_info error;
    ck_assert_msg(map(bytes, test->file_size, test->asked_offset, &program, &error), "%s",
                  error.message);
    const mil_value *value = program->blobs[0];
    ck_assert_uint_eq((uintptr_t)value->data % 2, 0);
    ck_assert_double_eq(mil_value_number(value, 0), 1);
    ck_assert_double_eq(mil_value_number(value, 2), -3);
    const char *fault = program->weight_files[0]->fault;
    ck_assert(*test->outcome ? fault && strstr(fault, test->outcome) : !fault);
    mil_program_free(program);
}
END_TEST

static void expect_refusal(const void *bytes, size_t size, uint64_t offset, const char *cause) {
    mil_program *program;
    error_info error;
    ck_assert(!map(bytes, size, offset, &program, &error));
    ck_assert_msg(strstr(error.message, "model.mil:2:25: ") && strstr(error.message, cause), "%s",
                  error.message);
    mil_program_free(program);
}

START_TEST(broken_files_are_named_with_the_cause) {
    uint8_t bytes[FILE_BYTES] = {0};
    lay_out(&broken[_i], bytes);
    expect_refusal(bytes, broken[_i].file_size, broken[_i].asked_offset, broken[_i].outcome);
}
END_TEST

START_TEST(absent_files_and_lfs_pointers_are_told_apart) {
    static const char pointer[] =
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";
    expect_refusal(pointer, strlen(pointer), 64, "w.bin is a Git LFS pointer");
    expect_refusal(NULL, 0, 64, "w.bin is missing");
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, usable_files_give_their_values, 0, COUNT_OF(usable));
    tcase_add_loop_test(tests, broken_files_are_named_with_the_cause, 0, COUNT_OF(broken));
    tcase_add_test(tests, absent_files_and_lfs_pointers_are_told_apart);
}
