/* MIL text that must be read, and what it must mean. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/mil/text/parse.h"
#include "daemon/mil/text/print.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "tests/unit/unit.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static mil_program *parse(const char *text) {
    mil_program *program = NULL;
    error_info error;
    ck_assert_msg(mil_parse_text(text, strlen(text), 0, &program, &error), "%s", error.message);
    return program;
}

static char *print(const mil_program *program) {
    char *text;
    size_t size;
    FILE *stream = require_memory(open_memstream(&text, &size));
    mil_print(program, stream);
    fclose(stream);
    return text;
}

/* The bytes are little-endian, worked out from IEEE 754 and from the rule for packing. */
static const struct {
    const char *value;
    size_t size;
    const char *bytes;
} literals[] = {
    {"fp16(0.125000)", 2, "\x00\x30"},
    {"fp16(-1)", 2, "\x00\xbc"},
    {"fp16(0.00001)", 2, "\xa8\x00"},
    {"fp16(-0x1.5p-17)", 2, "\xa8\x80"},
    {"fp16(2049)", 2, "\x00\x68"},          /* A tie goes to the even neighbour. */
    {"fp16(2049.00000001)", 2, "\x01\x68"}, /* By way of a float, this would be that tie. */
    {"fp16(-inf)", 2, "\x00\xfc"},
    {"fp16(nan)", 2, "\x00\x7e"},
    {"fp32(0x1p-149)", 4, "\x01\x00\x00\x00"},
    {"fp32(-0.0)", 4, "\x00\x00\x00\x80"},
    {"fp32(1.00000005960464477540)", 4, "\x01\x00\x80\x3f"}, /* A tie by way of a double. */
    {"fp64(2.5e-01)", 8, "\x00\x00\x00\x00\x00\x00\xd0\x3f"},
    {"tensor<bf16, [2]>([1.00390625, -1.01171875])", 4, "\x80\x3f\x82\xbf"},
    {"tensor<int32, []>(-2147483648)", 4, "\x00\x00\x00\x80"},
    {"int64(-9223372036854775808)", 8, "\x00\x00\x00\x00\x00\x00\x00\x80"},
    {"uint64(18446744073709551615)", 8, "\xff\xff\xff\xff\xff\xff\xff\xff"},
    {"tensor<bool, [3]>([true,false,true])", 3, "\x01\x00\x01"},
    {"tensor<int8, [2, 2]>([[1, -2], [3, -128]])", 4, "\x01\xfe\x03\x80"},
    {"tensor<int8, [1, 2, 1, 2]>([1, 2, 3, 4])", 4, "\x01\x02\x03\x04"},
    {"tensor<int4, [3]>([-8, 7, -1])", 2, "\x78\x0f"},
    {"tensor<uint6, [3]>([63, 1, 33])", 3, "\x7f\x10\x02"},
    {"tensor<uint1, [9]>([1, 0, 0, 1, 0, 0, 0, 0, 1])", 2, "\x09\x01"},
    {"tensor<fp16, [2, 0]>([[], []])", 0, ""},
};

static void check_literal(const mil_program *program, int index) {
    const mil_value *value = mil_constant_operand(program->functions[0]->body.operations[0], "x");
    ck_assert_uint_eq(mil_type_bytes(&value->type), literals[index].size);
    ck_assert_msg(memcmp(value->data, literals[index].bytes, literals[index].size) == 0, "%s",
                  literals[index].value);
}

START_TEST(literals_have_exact_bits_and_survive_printing) {
    char *text =
        format_string("program(1.3){func f<ios18>(){use(x=%s);}->();}", literals[_i].value);
    mil_program *program = parse(text);
    check_literal(program, _i);
    char *printed = print(program);
    mil_program *again = parse(printed);
    check_literal(again, _i);
    mil_program_free(again);
    mil_program_free(program);
    free(printed);
    free(text);
}
END_TEST

static const char *const spellings[] = {
    "program(1.3){func main<ios18>(tensor<fp16,[2]> x){tensor<fp16,[2]> "
    "y=mul(x=x,y=fp16(2));}->(y);}",
    "\xef\xbb\xbfprogram(1.3)\r\n[buildInfo = dict<string, string>({})]\r\n{\r\n\tfunc main<ios18>("
    "tensor<fp16, [2]> x) {\r\n\t\ttensor<fp16, [2]> y = mul(x = x, y = fp16(2.0));\r\n\t} -> "
    "(y);\r\n}\r\n\r\n",
    "// A comment.\nprogram ( 1.3 ) { func main < ios18 > ( tensor < fp16 , [ 2 ] > x ) [ ] { // "
    "x\n"
    "tensor<fp16, [2]> y = mul<ios17>(x = (x), y = tensor<fp16, []>(0x1p+1))[name = string(\"]\"), "
    "cost = dict<string, future<fp64>>({{\"ane\", 4.096e-05}})]; } -> ( y ) ; } // The end",
};

START_TEST(spelling_makes_no_difference) {
    mil_program *program = parse(spellings[_i]);
    char *printed = print(program);
    ck_assert_str_eq(strstr(printed, "\n{\n"),
                     "\n{\n    func main<ios18>(tensor<fp16, [2]> x) {\n"
                     "        tensor<fp16, [2]> y = mul(x = x, y = fp16(0x1p+1))[name = "
                     "string(\"y\")];\n    } -> (y);\n}\n");
    free(printed);
    mil_program_free(program);
}
END_TEST

START_TEST(no_word_is_reserved) {
    mil_program *program = parse("program(1.3){func func<ios18>(fp16 tensor, fp16 fp16, fp16 true){"
                                 "fp16 state = f(a = (tensor, fp16, true, fp16(1)));}->(state);}");
    const mil_block *body = &program->functions[0]->body;
    const mil_argument *argument = mil_find_argument(body->operations[0], "a");
    ck_assert_uint_eq(argument->count, 4);
    for (size_t i = 0; i < 3; i++)
        ck_assert_ptr_eq(argument->variables[i], body->inputs[i]);
    ck_assert_double_eq(mil_value_number(argument->variables[3]->value, 0), 1);
    mil_program_free(program);
}
END_TEST

START_TEST(strings_take_escapes) {
    mil_program *program =
        parse("program(1.3){func f<ios18>(){use(x=string(\"\\\"a\\\\\\n\\t// \xc3\xa9\"));}->();}");
    const mil_operation *operation = program->functions[0]->body.operations[0];
    ck_assert_str_eq(mil_value_string(mil_constant_operand(operation, "x")),
                     "\"a\\\n\t// \xc3\xa9");
    mil_program_free(program);
}
END_TEST

START_TEST(blocks_see_hide_and_reuse_names) {
    mil_program *program = parse("program(1.3){func f<ios18>(fp16 x, fp16 k){"
                                 "fp16 y = loop(v = x) (fp16 x){fp16 t = f(a = (x, k));}->(t)"
                                 "{fp16 t = f(a = x);}->(t); fp16 t = f(a = x);}->(y, t);}");
    const mil_block *body = &program->functions[0]->body;
    mil_block *const *blocks = body->operations[0]->blocks;
    const mil_argument *inner = mil_find_argument(blocks[0]->operations[0], "a");
    ck_assert_ptr_eq(inner->variables[0], blocks[0]->inputs[0]);
    ck_assert_ptr_eq(inner->variables[1], body->inputs[1]);
    ck_assert_ptr_eq(mil_operand(blocks[1]->operations[0], "a"), body->inputs[0]);
    ck_assert_ptr_eq(blocks[1]->outputs[0]->producer, blocks[1]->operations[0]);
    ck_assert_ptr_eq(body->outputs[1]->producer, body->operations[1]);
    mil_program_free(program);
}
END_TEST

START_TEST(old_dialect_is_printed_in_kind) {
    mil_program *program = parse("program(1.0){func f<ios16>(){int32 y = const()[val = int32(3)];}"
                                 "->(y);}");
    char *printed = print(program);
    ck_assert_ptr_nonnull(strstr(printed, "dict<tensor<string, []>, tensor<string, []>>({{"));
    ck_assert_ptr_nonnull(strstr(printed, "tensor<int32, []> y = const()[name = tensor<string, []>("
                                          "\"y\"), val = tensor<int32, []>(3)];"));
    free(printed);
    mil_program_free(program);
}
END_TEST

static bool parse_corpus_file(const char *name, const struct stat *status, void *count) {
    (void)status;
    const char *extension = strrchr(name, '.');
    if (!extension || strcmp(extension, ".mil") != 0)
        return true;
    path_buffer path;
    mil_program *program = NULL;
    error_info error;
    ck_assert_msg(mil_parse_file(path_join(path, CORPUS_FOLDER, name), 0, &program, &error),
                  "%s: %s", name, error.message);
    char *printed = print(program);
    mil_program *again = parse(printed);
    char *reprinted = print(again);
    ck_assert_uint_eq(again->operation_count, program->operation_count);
    ck_assert_msg(strcmp(printed, reprinted) == 0, "%s changes when it is printed twice", name);
    mil_program_free(program);
    mil_program_free(again);
    free(printed);
    free(reprinted);
    ++*(size_t *)count;
    return true;
}

START_TEST(every_corpus_file_parses) {
    size_t count = 0;
    folder_walk(CORPUS_FOLDER, parse_corpus_file, &count);
    ck_assert_uint_ge(count, 24);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, literals_have_exact_bits_and_survive_printing, 0,
                        COUNT_OF(literals));
    tcase_add_loop_test(tests, spelling_makes_no_difference, 0, COUNT_OF(spellings));
    tcase_add_test(tests, no_word_is_reserved);
    tcase_add_test(tests, strings_take_escapes);
    tcase_add_test(tests, blocks_see_hide_and_reuse_names);
    tcase_add_test(tests, old_dialect_is_printed_in_kind);
    if (access(CORPUS_FOLDER, F_OK) == 0)
        tcase_add_test(tests, every_corpus_file_parses);
    else
        puts("skipped: the corpus is absent");
}
