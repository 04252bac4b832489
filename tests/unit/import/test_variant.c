/* What the importer writes: text, ports, shapes and weight files; and what it refuses. */
#include <stdlib.h>
#include <string.h>

#include "daemon/os/memory.h"
#include "tests/unit/import/trial.h"

static void expect_refusal(trial *test, error_code code, const char *cause) {
    ck_assert(!trial_import(test));
    ck_assert_msg(test->error.code == code && strstr(test->error.message, cause), "%d: %s",
                  test->error.code, test->error.message);
}

START_TEST(text_has_one_form) {
    trial test;
    trial_start(&test,
                "func main<ios17>(tensor_buffer<fp16, shape=[2], strides=[1]> given) {\n"
                "fp16[2] x = tensor_buffer_to_tensor<ios17>(input = given); // Lowered.\n"
                "fp16[2] dead = no_such_op(x = x);\n"
                "fp16[?] y = mul(y = fp16(0.5), x = x)[name = string(\"other\")]; } -> (y);");
    trial_must_import(&test);
    ck_assert_str_eq(
        strstr(test.text, "\n{\n"),
        "\n{\n    func main<ios17>(tensor<fp16, [2]> given) {\n"
        "        fp16 y_y = const()[name = string(\"y_y\"), val = fp16(0x1p-1)];\n"
        "        tensor<fp16, [2]> y = mul(x = given, y = y_y)[name = string(\"y\")];\n"
        "    } -> (y);\n}\n");
    ck_assert_str_eq(test.description->cpu_refusal, "");
    trial_end(&test);
}
END_TEST

START_TEST(every_output_has_a_name_and_a_variable_of_its_own) {
    static const char *const names[] = {"x", "x_out_1", "x_out", "x_out_out", "k"};
    static const double values[] = {-4, -4, 4, 4, 7};
    static trial_tensors tensors = {.values = {{-4}}};
    trial test;
    trial_start(&test, "func main<ios18>(fp32 x) { fp32 x_out = abs(x = x);"
                       "fp32 k = const()[val = fp32(7)]; } -> (x, x_out, x_out, k);");
    trial_must_import(&test);
    ck_assert_ptr_nonnull(strstr(test.text, "-> (x_out_1, x_out, x_out_out, k);"));
    trial_eval(&test, "program", &tensors);
    for (int i = 0; i < COUNT_OF(names); i++) {
        ck_assert_str_eq(test.description->functions[0]->ports[i]->port->name, names[i]);
        ck_assert_str_eq(test.description->functions[0]->ports[i]->symbol, names[i]);
        ck_assert_double_eq(tensors.values[i][0], values[i]);
    }
    trial_end(&test);
}
END_TEST

#define DEFAULTS "tuple<string, dict<string, int32[?]>>"
static const char flexible[] =
    "func ranged<ios18>(fp16[?, 2] x, fp16[2] k) [FlexibleShapeInformation = tuple<" DEFAULTS
    ", tuple<string, dict<string, list<int32[2], ?>>>>(((\"DefaultShapes\", {{\"x\", [3, 2]}}), "
    "(\"RangeDims\", {{\"x\", [[2, 8], [2, 2]]}})))] { fp16[?, 2] y = add(x = x, y = k); } -> (y);"
    "func listed<ios18>(fp16[?] x) [FlexibleShapeInformation = tuple<" DEFAULTS
    ", tuple<string, dict<string, dict<string, int32[?]>>>>(((\"DefaultShapes\", {{\"x\", [4]}}), "
    "(\"EnumeratedShapes\", {{\"a\", {{\"x\", [1]}}}, {\"b\", {{\"x\", [4]}}}})))]"
    "{ fp16[?] y = relu(x = x); } -> (y);"
    "func open<ios18>(fp16[?] x) { fp16[?] y = relu(x = x); } -> (y);";

static const struct {
    const char *function;
    const char *shape;
    uint64_t rows[3]; /* Of each function's output; 0 where it is left out. */
} shapes[] = {
    {NULL, NULL, {3, 4, 0}},      {"ranged", "x=8x2", {8, 4, 0}}, {"ranged", "x=2x2", {2, 4, 0}},
    {"ranged", "k=2", {3, 4, 0}}, {"listed", "x=1", {3, 1, 0}},   {"open", "x=99", {3, 4, 99}},
};

static const struct {
    const char *function;
    const char *shape;
    error_code code;
    const char *cause;
} wrong_shapes[] = {
    {"ranged", "x=9x2", CODE_INVALID_ARGUMENT, "'x' takes the shape [2..8, 2], not [9, 2]"},
    {"ranged", "x=1x2", CODE_INVALID_ARGUMENT, "'x' takes the shape [2..8, 2], not [1, 2]"},
    {"ranged", "x=4", CODE_INVALID_ARGUMENT, "'x' takes the shape [2..8, 2], not [4]"},
    {"ranged", "k=3", CODE_INVALID_ARGUMENT, "'k' takes the shape [2], not [3]"},
    {"ranged", "k=", CODE_INVALID_ARGUMENT, "'k' takes the shape [2], not []"},
    {"listed", "x=2", CODE_INVALID_ARGUMENT, "'x' takes the shape [1] or [4], not [2]"},
    {"open", "x=18446744073709551615", CODE_INVALID_ARGUMENT, "too large for 'x'"},
    {"open", NULL, CODE_INVALID_ARGUMENT, "'x' of the function 'open' takes the shape [?]"},
    {"ranged", "z=1", CODE_NOT_FOUND, "has no input 'z'; it has x, k"},
    {"main", NULL, CODE_NOT_FOUND, "no function 'main'; it has ranged, listed, open"},
    {NULL, "x=1", CODE_INVALID_ARGUMENT,
     "no default function; give --function one of ranged, listed, open"},
};

static void start_flexible(trial *test, const char *function, const char *text) {
    static char copy[64];
    static input_shape shape;
    trial_start(test, flexible);
    test->options = (normal_options){.function = function, .shape_count = !!text, .shapes = &shape};
    if (text)
        ck_assert(shape_parse(memcpy(copy, text, strlen(text) + 1), &shape, &test->error));
}

START_TEST(shapes_are_fixed_in_every_function) {
    trial test;
    start_flexible(&test, shapes[_i].function, shapes[_i].shape);
    trial_must_import(&test);
    ck_assert_ptr_null(strchr(test.text, '?'));
    ck_assert_uint_eq(test.description->n_functions, shapes[_i].rows[2] ? 3 : 2);
    for (size_t i = 0; i < test.description->n_functions; i++) {
        const Aneb__VariantFunction *function = test.description->functions[i];
        ck_assert(function->ports[0]->port->flexible);
        ck_assert_uint_eq(function->ports[function->n_ports - 1]->port->shape[0],
                          shapes[_i].rows[i]);
    }
    trial_end(&test);
}
END_TEST

START_TEST(wrong_shapes_name_the_port_and_what_it_takes) {
    trial test;
    start_flexible(&test, wrong_shapes[_i].function, wrong_shapes[_i].shape);
    expect_refusal(&test, wrong_shapes[_i].code, wrong_shapes[_i].cause);
    trial_end(&test);
}
END_TEST

START_TEST(shape_arithmetic_becomes_constants) {
    trial test;
    trial_start(&test, "func main<ios18>(fp16[2, 3] x, int32[2] n) {"
                       "int32[2] sizes = shape(x = x);"
                       "int32[2] flipped = sub(x = int32(5), y = sizes);"
                       "fp16[?, ?] y = reshape(x = x, shape = flipped);"
                       "int32[2] z = add(x = n, y = flipped); } -> (y, z);");
    trial_must_import(&test);
    ck_assert(!strstr(test.text, " shape(") && !strstr(test.text, " sub("));
    ck_assert_ptr_nonnull(strstr(test.text, "val = tensor<int32, [2]>([3, 2])"));
    ck_assert_ptr_nonnull(strstr(test.text, "tensor<fp16, [3, 2]> y = reshape("));
    ck_assert_ptr_nonnull(strstr(test.text, " z = add("));
    trial_end(&test);
}
END_TEST

static const struct {
    const char *body;
    error_code code;
    const char *cause;
} wrong_bodies[] = {
    {"fp16[3] y = relu(x = x);", CODE_INVALID_MODEL, "model.mil:3:"},
    {"fp16[?] y = no_such_op(x = x);", CODE_UNSUPPORTED, "no op `no_such_op`"},
    {"string y = const()[val = string(\"a\")];", CODE_UNSUPPORTED, "'y' is string"},
    {"fp16[2] y = f(x = list<fp16, 1>([1]));", CODE_UNSUPPORTED, "no engine takes a constant"},
    {"fp16[2] y = relu(x = s);", CODE_INVALID_MODEL, "'s' is a state"},
    {"fp16[2] y = read_state(input = x);", CODE_INVALID_MODEL, "must be a state input"},
    {"fp32[2] y = read_state(input = s);", CODE_INVALID_MODEL, "where it needs tensor<fp16, [2]>"},
    {"fp16[?] y = add(x = fp16[3]([1, 2, 3]), y = fp16(1)); write_state(input = s, data = y);",
     CODE_INVALID_MODEL, "tensor<fp16, [3]>"},
    {"fp16[2] y = cond(pred = bool(true)) { write_state(input = s, data = x); } -> (x) { } -> (x);",
     CODE_UNSUPPORTED, "cannot be written inside"},
};

START_TEST(wrong_programs_are_refused) {
    char *text = format_string("func main<ios18>(fp16[2] x, state<fp16[2]> s) {\n%s } -> (y);",
                               wrong_bodies[_i].body);
    trial test;
    trial_start(&test, text);
    expect_refusal(&test, wrong_bodies[_i].code, wrong_bodies[_i].cause);
    trial_end(&test);
    free(text);
}
END_TEST

START_TEST(unknown_ops_are_left_for_the_ane) {
    trial test;
    trial_start(&test, "func main<ios18>(fp16 x) {\nfp16 a = sigmiod(x = x);\n"
                       "fp16 y = private_op(x = a); } -> (y);");
    trial_must_import(&test);
    ck_assert_str_eq(test.description->cpu_refusal,
                     "model.mil:3:10: the cpu engine has no op `sigmiod`; did you mean `sigmoid`? "
                     "(it also cannot run `private_op`)\n  fp16 a = sigmiod(x = x);\n           ^");
    trial_end(&test);
}
END_TEST

static const char *const mistakes[][2] = {
    {"", "is empty"},
    {"PK\x03\x04", "is a zip archive"},
    {"\xff\xfep", "is UTF-16"},
    {"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"},
    {"\nmain[CoreML8](%x: (1, 4, fp16)(Tensor)) {", "is coremltools' debug print"},
    {"\x08\x07\x12\x01", "is not MIL text but a protobuf"},
    {"program(1.3) {}", "has no function"},
};

START_TEST(other_kinds_of_file_are_named) {
    trial test;
    trial_start(&test, "");
    trial_add_file(&test, "model.mil", mistakes[_i][0], strlen(mistakes[_i][0]));
    expect_refusal(&test, CODE_INVALID_MODEL, mistakes[_i][1]);
    trial_end(&test);
}
END_TEST

#define BLOB(name) "int8[3](BLOBFILE(path = string(\"@model_path/" name "\"), offset = uint64(64)))"

static const uint8_t on_spec[131] = {1, [4] = 2,  [64] = 0xef, 0xbe,      0xad, 0xde,
                                     4, [72] = 3, [80] = 128,  [128] = 5, 6,    7};
/* The wrong type, a size that is always 524288, and no data offset. */
static const uint8_t off_spec[131] = {1, [4] = 2,  [64] = 0xef, 0xbe, 0xad, 0xde,
                                      1, [74] = 8, [128] = 5,   6,    7};

static struct stat status_of(const char *folder, const char *name) {
    path_buffer path;
    struct stat status;
    ck_assert_msg(stat(path_join(path, folder, name), &status) == 0, "%s", path);
    return status;
}

START_TEST(weights_are_linked_if_on_spec_and_corrected_if_not) {
    trial test;
    trial_start(&test, "func main<ios18>() { int8[3] y = f(a = " BLOB("good") ", b = " BLOB(
                           "bad") ", c = " BLOB("bad") "); } -> (y);");
    trial_add_file(&test, "good", on_spec, sizeof on_spec);
    trial_add_file(&test, "bad", off_spec, sizeof off_spec);
    trial_must_import(&test);
    ck_assert_uint_eq(status_of(test.variant, "program/weights/weight0.bin").st_ino,
                      status_of(test.folder, "good").st_ino);
    path_buffer path;
    char *bytes;
    size_t size;
    path_join(path, test.variant, "program/weights/weight1.bin");
    ck_assert(file_read(path, &bytes, &size, &test.error));
    ck_assert_uint_eq(size, sizeof on_spec);
    ck_assert_mem_eq(bytes, on_spec, size);
    ck_assert_uint_eq(test.description->weight_bytes, 6);
    ck_assert_uint_eq(test.description->n_warnings, 1);
    ck_assert_ptr_nonnull(strstr(test.description->warnings[0], "bad is off spec"));
    free(bytes);
    trial_end(&test);
}
END_TEST

START_TEST(large_inline_constants_move_to_a_file_in_both_forms) {
    static trial_tensors tensors;
    char *numbers = copy_string("0");
    for (int i = 1; i < 600; i++) {
        char *longer = format_string("%s, %d", numbers, i);
        free(numbers);
        numbers = longer;
    }
    char *text =
        format_string("func main<ios18>(fp32[1] x) { fp16[1] a = cast(x = x, dtype = string("
                      "\"fp16\")); fp16[600] y = add(x = a, y = fp16[600]([%s])); } -> (y);",
                      numbers);
    trial test;
    trial_start(&test, text);
    test.split.target = _i ? DEFAULT_TARGET : NULL;
    trial_must_import(&test);
    ck_assert_uint_lt(strlen(test.text), 1000);
    tensors.values[0][0] = 2;
    trial_eval(&test, _i ? TRIAL_FIRST_PART : "program", &tensors);
    for (int i = 0; i < 600; i++)
        ck_assert_double_eq(tensors.values[1][i], i + 2);
    trial_end(&test);
    free(numbers);
    free(text);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, text_has_one_form);
    tcase_add_test(tests, every_output_has_a_name_and_a_variable_of_its_own);
    tcase_add_loop_test(tests, shapes_are_fixed_in_every_function, 0, COUNT_OF(shapes));
    tcase_add_loop_test(tests, wrong_shapes_name_the_port_and_what_it_takes, 0,
                        COUNT_OF(wrong_shapes));
    tcase_add_loop_test(tests, wrong_programs_are_refused, 0, COUNT_OF(wrong_bodies));
    tcase_add_test(tests, shape_arithmetic_becomes_constants);
    tcase_add_test(tests, unknown_ops_are_left_for_the_ane);
    tcase_add_loop_test(tests, other_kinds_of_file_are_named, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, weights_are_linked_if_on_spec_and_corrected_if_not);
    tcase_add_loop_test(tests, large_inline_constants_move_to_a_file_in_both_forms, 0, 2);
}
