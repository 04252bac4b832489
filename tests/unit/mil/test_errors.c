/* MIL text that must be refused, and what the message must say. */
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/text/parse.h"
#include "daemon/os/memory.h"
#include "tests/unit/unit.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define HEAD "program(1.3) {\nfunc main<ios18>(fp16 x) {\n"
#define TAIL "\n} -> (x);\n}\n"
#define BLOB(path) "f(a = fp16(BLOBFILE(path = string(\"" path "\"), offset = uint64(64))));"

static error_info refusal_of(const char *text, size_t size, size_t max_operations) {
    mil_program *program;
    error_info error;
    ck_assert_msg(!mil_parse_text(text, size, max_operations, &program, &error), "%.200s", text);
    return error;
}

static const struct {
    const char *statement;
    const char *message;
} statements[] = {
    {"fp16 y = relu(x = z);", "3:19: 'z' is not defined"},
    {"fp16 y = relu(x = y);", "3:19: 'y' is not defined"},
    {"fp16 x = relu(x = x);", "3:6: 'x' is defined twice"},
    {"y = relu(x = x);", "3:1: 'y' needs a type"},
    {"float16 y = relu(x = x);", "3:1: expected a type such as fp16"},
    {"fp16 y = relu(x = x)", "4:1: expected ';', found '}'"},
    {"fp16 y = add(x = x y = x);", "3:20: expected ',' or ')'"},
    {"f(a = x, a = x);", "3:1: the argument 'a' is given twice"},
    {"f(a = ());", "3:3: 'a' needs at least one value"},
    {"f(a = true);", "3:7: a value needs its type: write bool(true)"},
    {"f(a = 1);", "3:7: expected a variable, or a value with its type"},
    {"f(a = int8(128));", "3:12: 128 does not fit in int8"},
    {"f(a = uint8(-1));", "3:13: -1 does not fit in uint8"},
    {"f(a = int4(-9));", "3:12: -9 does not fit in int4"},
    {"f(a = uint64(18446744073709551616));", "3:14: 18446744073709551616 does not fit"},
    {"f(a = int32(1.5));", "3:13: expected a whole number"},
    {"f(a = fp16(1,5));", "3:13: expected ')'"},
    {"f(a = fp16(1.5f));", "3:12: expected a number"},
    {"f(a = bool(1));", "3:12: expected true or false"},
    {"f(a = string(\"open));", "3:14: expected a value, found a string without its closing"},
    {"f(a = string(\"a\\b\"));", "3:14: this string has an escape"},
    {"f(a = \xe2\x80\x9cx\xe2\x80\x9d);", "3:7: expected a variable, or a value with its type such "
                                          "as int32(1), found the byte 0xe2"},
    {"f(a = tensor<int8, [3]>([1, 2]));",
     "3:25: the type is tensor<int8, [3]>, but the values have the shape [2]"},
    {"f(a = tensor<int8, [3, 2]>([[1, 2, 3], [4, 5, 6]]));", "3:28: the type is"},
    {"f(a = tensor<int8, [2, 2]>([[1, 2], [3]]));", "3:37: this row has 1 items"},
    {"f(a = tensor<int8, [2, 1]>([[1], 2]));", "3:34: this element is nested differently"},
    {"f(a = tensor<int8, [1099511627776]>([1]));", "3:37: the type is"},
    {"tensor<fp16, [4294967296, 4294967296]> y = f();", "3:14: this shape is too large"},
    {"tensor<fp16, [0, 4294967296, 4294967296]> y = f();", "3:14: this shape is too large"},
    {"tensor<fp16, [18446744073709551617]> y = f();", "3:15: this size is too large"},
    {"tensor<fp16, [-1]> y = f();", "3:15: expected a size or '?'"},
    {"tensor<fp16, [1,1,1,1,1,1,1,1,1]> y = f();", "3:31: a tensor's rank may be at most 8"},
    {"fp16 y = const();", "3:10: a const has one output and one value"},
    {"fp16 y = const()[val = fp32(1)];", "3:10: 'y' is declared as fp16, but its value is fp32"},
    {"f()[name = string(\"f\"];", "3:22: expected ')'"},
    {"f() { fp16 t = g(); } -> (t); f(a = t);", "3:37: 't' is not defined"},
    {BLOB("/etc/passwd"), "3:12: the weight file \"/etc/passwd\" is outside"},
    {BLOB("@model_path/../w.bin"), "3:12: the weight file \"@model_path/../w.bin\" is outside"},
    {BLOB("@model_path/a/./../../w.bin"), "3:12: the weight file"},
    {BLOB("@model_path/a/.."), "3:12: the weight file"},
};

START_TEST(names_the_place_and_the_cause) {
    char *text = format_string(HEAD "%s" TAIL, statements[_i].statement);
    char *wanted = format_string("model.mil:%s", statements[_i].message);
    error_info error = refusal_of(text, strlen(text), 0);
    ck_assert_msg(strncmp(error.message, wanted, strlen(wanted)) == 0, "%s", error.message);
    free(text);
    free(wanted);
}
END_TEST

START_TEST(caret_counts_characters_and_hides_controls) {
    static const char text[] = HEAD "\tf(a = string(\"\xc3\xa9\x1b\"), b = z);\r" TAIL;
    error_info error = refusal_of(text, strlen(text), 0);
    ck_assert_int_eq(error.code, CODE_INVALID_MODEL);
    ck_assert_str_eq(error.message, "model.mil:3:27: 'z' is not defined before this use\n"
                                    "   f(a = string(\"\xc3\xa9 \"), b = z);\n"
                                    "                           ^");
}
END_TEST

static char *repeat(const char *before, const char *piece, size_t count, const char *after) {
    char *text = allocate(strlen(before) + count * strlen(piece) + strlen(after) + 1);
    char *end = stpcpy(text, before);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, piece);
    stpcpy(end, after);
    return text;
}

START_TEST(long_line_is_shown_around_the_caret) {
    char *text = repeat(HEAD "f(a = tensor<int8, [5001]>([", "1, ", 5000, "oops]));" TAIL);
    error_info error = refusal_of(text, strlen(text), 0);
    const char *line = strchr(error.message, '\n') + 1;
    const char *caret_line = strchr(line, '\n') + 1;
    ck_assert_int_eq(strchr(caret_line, '^') - caret_line, strstr(line, "oops") - line);
    ck_assert_int_lt(caret_line - line, 120);
    free(text);
}
END_TEST

static const char *const nestings[][2] = {
    {HEAD "f(a = tensor<int8, [1]>(", "["},
    {HEAD "f()[cost = ", "["},
    {HEAD "f()[cost = ", "({<"},
    {HEAD, "tuple<"},
    {HEAD, "list<"},
    {HEAD, "cond() {"},
    {"program(1.3) [buildInfo = ", "{"},
};

START_TEST(deep_nesting_is_a_limit) {
    char *text = repeat(nestings[_i][0], nestings[_i][1], 200000, TAIL);
    error_info error = refusal_of(text, strlen(text), 0);
    ck_assert_msg(error.code == CODE_LIMIT && strstr(error.message, "nest"), "%s", error.message);
    free(text);
}
END_TEST

START_TEST(op_limit_is_exact_and_names_its_setting) {
    static const char text[] = HEAD "f(); f() { f(); } -> ();" TAIL;
    error_info error = refusal_of(text, strlen(text), 2);
    ck_assert_int_eq(error.code, CODE_LIMIT);
    ck_assert_ptr_nonnull(strstr(error.message, "--max-ops"));
    mil_program *program = NULL;
    ck_assert(mil_parse_text(text, strlen(text), 3, &program, &error));
    mil_program_free(program);
}
END_TEST

/* Each prefix is in memory of its own size, so that a sanitizer sees a read past its end. */
START_TEST(text_cut_anywhere_is_refused) {
    static const char text[] =
        "program(1.3)[a = string(\"\\\"\")]{func f<ios18>(tensor<fp16, [?]> x){"
        "// c\nfp16 y = f(a = (x, fp16(-1e-3))){}->();}->(y);}";
    for (size_t size = 1; size < strlen(text); size++) {
        char *prefix = copy_bytes(text, size);
        mil_program *program;
        error_info error;
        ck_assert(!mil_parse_text(prefix, size, 0, &program, &error));
        ck_assert_int_eq(error.code, CODE_INVALID_MODEL);
        free(prefix);
    }
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, names_the_place_and_the_cause, 0, COUNT_OF(statements));
    tcase_add_test(tests, caret_counts_characters_and_hides_controls);
    tcase_add_test(tests, long_line_is_shown_around_the_caret);
    tcase_add_loop_test(tests, deep_nesting_is_a_limit, 0, COUNT_OF(nestings));
    tcase_add_test(tests, op_limit_is_exact_and_names_its_setting);
    tcase_add_test(tests, text_cut_anywhere_is_refused);
}
