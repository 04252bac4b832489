/* Each of the stand-in's targets refuses, and gets wrong, what the published probes say. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/ane/device.h"
#include "daemon/os/memory.h"
#include "tests/unit/ane/rig.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define HALF(shape) "tensor<fp16, [" shape "]>"
#define ROWS(dtype) "tensor<" dtype ", [3, 21]>"
#define INTEGERS(count, list) "tensor<int32, [" count "]>([" list "])"
#define CAST(dtype, to, from)                                                                      \
    ROWS(dtype) " " to " = cast(x = " from ", dtype = string(\"" dtype "\"));"
#define MAIN(inputs, body) "func main<ios18>(" inputs ") { " body " } -> (y);"
#define ON_ROWS(body) MAIN("T x", body)
#define RELU_OF(shape) MAIN(HALF(shape) " x", HALF(shape) " y = relu(x = x);")
#define CONV(input, kernel, output)                                                                \
    MAIN(HALF(input) " x, " HALF(kernel) " w",                                                     \
         HALF(output) " y = conv(x = x, weight = w, strides = " INTEGERS(                          \
             "2",                                                                                  \
             "1, 1") ", dilations = " INTEGERS("2",                                                \
                                               "1, 1") ", pad = " INTEGERS("4",                    \
                                                                           "0, 0, 0, 0") ", "      \
                                                                                         "pad_"    \
                                                                                         "type = " \
                                                                                         "string(" \
                                                                                         "\"valid" \
                                                                                         "\"), "   \
                                                                                         "groups " \
                                                                                         "= "      \
                                                                                         "int32("  \
                                                                                         "1));")
#define KERNEL(size) CONV("1, 1, " size, "1, 1, " size, "1, 1, 1, 1")
#define MATMUL(transposes)                                                                         \
    MAIN(HALF("1, 1") " x",                                                                        \
         HALF("1, 1") " y = matmul(x = x, y = " HALF("1, 1") "([[2]]), "                           \
                                                             "transpose_y = bool(" transposes      \
                                                             "));")
#define AFFINE(dtype, axis)                                                                        \
    "quantized_data = tensor<" dtype ", [1, 1]>([[3]]), scale = fp16(1), zero_point = " dtype      \
    "(0), axis = int32(" axis ")"
#define ADD_WEIGHTS(shape, call) ON_ROWS(HALF(shape) " w = " call "; T y = add(x = x, y = w);")
#define BLOCKS(shape, scales)                                                                      \
    MAIN(                                                                                          \
        HALF("1, 2") " x",                                                                         \
        HALF(                                                                                      \
            "1, 2") " w = constexpr_blockwise_shift_scale(data = tensor<int8, [1, 2]>([[1, 2]]), " \
                    "scale = " HALF(shape) "(" scales                                              \
                                           ")); " HALF("1, 2") " y = add(x = x, y = w);")
#define ATTENTION(inputs, mask)                                                                    \
    MAIN("T x" inputs,                                                                             \
         HALF("1, 3, 21") " q = expand_dims(x = x, axes = " INTEGERS("1", "0") "); " HALF(         \
             "1, 3, 21") " a = scaled_dot_product_attention(query = q, key = q, value = q, "       \
                         "attn_mask = " mask                                                       \
                         "); T y = squeeze(x = a, axes = " INTEGERS("1", "0") ");")
#define GATHER(indices)                                                                            \
    "T y = gather(x = x, indices = " indices ", axis = int32(0), validate_indices = bool(false));"
#define GATHER_AT_RUN_TIME MAIN("T x, tensor<int16, [3]> i", GATHER("i"))

static const char *const targets[] = {"m2-macos14", "m2-macos27", "m4-macos27"};

static void open_target(size_t target, const char *more) {
    char controls[128];
    snprintf(controls, sizeof controls, "target=%s %s", targets[target], more);
    rig_control(controls);
    REQUIRE(rig_open(false));
}

/* For each target: y compiles, n is refused, and c takes Apple's service down. */
static const struct {
    const char *outcomes;
    const char *text;
} programs[] = {
    {"nnn", ON_ROWS("T y = tan(x = x);")},
    {"nny", ON_ROWS("T y = sin(x = x);")},
    {"ynn", ON_ROWS(HALF("3, 22") " y = pad(x = x, pad = " INTEGERS("2", "0, 1") ");")},
    {"nyy", ON_ROWS(ROWS("bool") " b = less(x = x, y = x); T y = select(cond = b, a = x, b = x);")},
    {"yyy", ON_ROWS(ROWS("bool") " b = less(x = x, y = x);" CAST("fp16", "y", "b"))},
    {"nnn", ON_ROWS(CAST("int32", "i", "x") CAST("fp16", "y", "i"))},
    {"yyy", ON_ROWS(CAST("int16", "i", "x") CAST("fp16", "y", "i"))},
    {"nnn", ON_ROWS(CAST("fp32", "f", "x") CAST("fp16", "y", "f"))},
    {"nny", ON_ROWS(CAST("fp32", "y", "x"))},
    {"nny", MAIN("F x", CAST("fp16", "y", "x"))},
    {"nnn", MAIN("F x", "F y = relu(x = x);")},
    {"nnn", MAIN("T x, state<T> s", "T old = read_state(input = s); T y = add(x = x, y = old);")},
    {"nnn", ON_ROWS("T dead = add(x = x, y = fp16(1)); T y = relu(x = x);")},
    {"nnn", ON_ROWS("T r = relu(x = x); T y = identity(x = r);")},
    {"yyy", ON_ROWS("T r = identity(x = x); T y = relu(x = r);")},
    {"nnn", ON_ROWS("T y = rsqrt(x = x);")},
    {"yyy", ON_ROWS("T y = rsqrt(x = x, epsilon = fp16(0));")},
    {"nnn", MAIN(HALF("1, 1, 1, 1") " x", HALF("1, 1, 1, 1") " y = conv(x = x, weight = x);")},
    {"nnn", ON_ROWS(GATHER("tensor<int16, [3]>([0, 1, 2])"))},
    {"ynn", GATHER_AT_RUN_TIME},
    {"nnn", MATMUL("false")},
    {"yyy", MATMUL("true")},
    {"nnn", MAIN(HALF("1, 1, 1, 2, 2") " x", HALF("1, 1, 1, 2, 2") " y = matmul(x = x, y = x);")},
    {"yyy", RELU_OF("1, 65536, 1, 16384")},
    {"nny", RELU_OF("1, 16385")},
    {"nnn", RELU_OF("1, 65537, 1, 1")},
    {"yyy", KERNEL("29, 13")},
    {"nny", KERNEL("30, 15")},
    {"nnn", KERNEL("1, 16")},
    {"yyy", KERNEL("16, 16")},
    {"nnn", CONV("1, 32513, 1, 1", "1, 32513, 1, 1", "1, 1, 1, 1")},
    {"ccc", CONV("2, 1, 1, 1", "1, 1, 1, 1", "2, 1, 1, 1")},
    {"yyy", ADD_WEIGHTS("1, 1", "constexpr_affine_dequantize()[" AFFINE("int8", "0") "]")},
    {"nnn", ADD_WEIGHTS("1, 1", "constexpr_affine_dequantize()[" AFFINE("int8", "1") "]")},
    {"nnn", ADD_WEIGHTS("1, 1", "constexpr_affine_dequantize(" AFFINE("int8", "0") ")")},
    {"yyy", BLOCKS("1, 1", "[[1]]")},
    {"nnn", BLOCKS("1, 2", "[[1, 2]]")},
};

static char compile_outcome(const char *text) {
    if (ane_engine.compile(rig_variant("program", text), &rig_error))
        return 'y';
    if (strstr(rig_error.message, "ANECCompile() FAILED"))
        return 'n';
    return strstr(rig_error.message, "4097") ? 'c' : '?';
}

START_TEST(compiles_what_the_chip_does) {
    open_target(_i, "");
    int failures = 0;
    for (size_t i = 0; i < COUNT(programs); i++) {
        char outcome = compile_outcome(programs[i].text);
        ck_assert_msg(outcome == programs[i].outcomes[_i], "%c: %s", outcome, programs[i].text);
        failures += outcome != 'y';
        rig_remove("compiled");
    }
    ck_assert_int_eq(rig_counter("failed_compiles"), failures);
}

START_TEST(a_deep_chain_takes_the_service_down) {
    const int depth = _i ? 2304 : 2208;
    char *text;
    size_t size;
    FILE *out = require_memory(open_memstream(&text, &size));
    fputs("func main<ios18>(T x0) {", out);
    for (int i = 0; i < depth; i++)
        fprintf(out, "T x%d = relu(x = x%d);", i + 1, i);
    fprintf(out, "} -> (x%d);", depth);
    fclose(out);
    open_target(2, "");
    ck_assert_int_eq(compile_outcome(text), _i ? 'c' : 'y');
    free(text);
}

START_TEST(refuses_the_ops_that_it_is_told_to) {
    open_target(2, "refuse_op=gelu,conv,relu6");
    ck_assert_int_eq(compile_outcome(ON_ROWS("T y = gelu(x = x);")), 'n');
    ck_assert_int_eq(compile_outcome(ON_ROWS("T y = relu6(x = x);")), 'n');
    ck_assert_int_eq(compile_outcome(ON_ROWS("T y = relu(x = x);")), 'y');
}

/* Every element of x is `input`, and other inputs are zero. For each target: r gives the right
 * first element, w a wrong one, and - does not compile it. */
static const struct {
    const char *outcomes;
    float input;
    float right;
    const char *text;
} results[] = {
    {"www", 4, 16, ON_ROWS("T y = square(x = x);")}, /* By wrong_op, as is the next. */
    {"www", 4, 1, ON_ROWS(ROWS("bool") " b = equal(x = x, y = x);" CAST("fp16", "y", "b"))},
    {"www", 1, 0.7854F, ON_ROWS("T y = atan(x = x);")},
    {"rww", 6, 2, ON_ROWS("T y = floor_div(x = x, y = fp16(3));")},
    {"rrr", 7, 2, ON_ROWS("T y = floor_div(x = x, y = fp16(3));")},
    {"rrr", 10, 10, ON_ROWS("T y = softplus(x = x);")},
    {"www", 11, 11, ON_ROWS("T y = softplus(x = x);")},
    {"w--", 4, 4, GATHER_AT_RUN_TIME},
    {"w--", 4, 0,
     ON_ROWS("tensor<uint16, [3]> y = reduce_argmax(x = x, axis = int32(1), "
             "output_dtype = string(\"uint16\"));")},
    {"rrr", 4, 7, ADD_WEIGHTS("1, 1", "constexpr_affine_dequantize()[" AFFINE("int8", "0") "]")},
    {"www", 4, 7, ADD_WEIGHTS("1, 1", "constexpr_affine_dequantize()[" AFFINE("uint8", "0") "]")},
    {"rrr", 4094, 4094,
     ON_ROWS(HALF("3, 20") " y = slice_by_size(x = x, begin = " INTEGERS(
         "2", "0, 1") ", size = " INTEGERS("2", "3, 20") ");")},
    {"wwr", 4096, 4096,
     ON_ROWS(HALF("3, 20") " y = slice_by_size(x = x, begin = " INTEGERS(
         "2", "0, 1") ", size = " INTEGERS("2", "3, 20") ");")},
    {"rrr", 4096, 4096,
     ON_ROWS(HALF("2, 21") " y = slice_by_size(x = x, begin = " INTEGERS(
         "2", "1, 0") ", size = " INTEGERS("2", "2, 21") ");")},
    {"rrr", 16000, 32000, MATMUL("true")},
    {"www", 16384, 32768, MATMUL("true")},
    {"www", 1, 0, KERNEL("16, 16")},
    {"rrr", 1, 1.0F / 8192, MAIN(HALF("8192") " x", HALF("8192") " y = softmax(x = x);")},
    {"www", 1, 1.0F / 15744, MAIN(HALF("15744") " x", HALF("15744") " y = softmax(x = x);")},
    {"www", 4, 4, "func main<ios18>(T x) { T y = relu(x = x); T z = abs(x = y); } -> (z, y);"},
    {"rrr", 4, 4, "func main<ios18>(T x) { T y = relu(x = x); T z = abs(x = y); } -> (y, z);"},
    /* A mask of NaN shows whether it was added. */
    {"-rr", 4, 4, ATTENTION("", HALF("1, 3") "([[nan, nan, nan]])")},
};

/* The first element of the last output. */
static float evaluate(engine_program *program, const variant *source, float input) {
    rig_binding bound;
    rig_bind(program, source, 0, &bound);
    tensor_layout one = {.dtype = DTYPE_FLOAT32, .rank = bound.wanted[0].layout.rank};
    memcpy(one.shape, bound.wanted[0].layout.shape, sizeof one.shape);
    tensor_copy(&bound.wanted[0].layout, bound.surfaces[0].base, &one, &input);
    REQUIRE(ane_engine.eval(bound.binding, &rig_error));
    size_t last = bound.count - 1;
    float found;
    tensor_copy(&(tensor_layout){.dtype = DTYPE_FLOAT32}, &found,
                &(tensor_layout){.dtype = bound.wanted[last].layout.dtype},
                bound.surfaces[last].base);
    rig_unbind(&bound);
    ane_engine.unload(program);
    return found;
}

START_TEST(errs_where_the_chip_does) {
    open_target(_i, "wrong_op=square,equal");
    for (size_t i = 0; i < COUNT(results); i++) {
        const variant *source = rig_variant("program", results[i].text);
        engine_program *program;
        char outcome = '-';
        if (rig_load(source, &program)) {
            float error = fabsf(evaluate(program, source, results[i].input) - results[i].right);
            outcome = error <= results[i].right / 200 ? 'r' : 'w';
        }
        ck_assert_msg(outcome == results[i].outcomes[_i], "%c: %s", outcome, results[i].text);
        rig_remove("compiled");
    }
}

START_TEST(a_mask_that_is_an_input_is_used) {
    open_target(2, "");
    engine_program *program;
    REQUIRE(rig_load(rig_variant("program", ATTENTION(", " HALF("3, 3") " m", "m")), &program));
    ck_assert_uint_ne(ane_engine.tensor(program, 0, 1).order, UINT32_MAX);
    ane_engine.unload(program);
}

START_TEST(the_engine_names_the_target) {
    open_target(_i, "");
    ck_assert_str_eq(rig_info.target, targets[_i]);
}

START_TEST(names_machines_that_the_standin_is_not) {
    static const char *const machines[][4] = {
        {"h13g", "Apple M1", "22G120", "m1-macos13"},
        {"h15g", "Apple silicon", "24G90", "m3-macos15"},
        {"", "Apple M3 Max", "23.6.0", "m3-macos14"},
        {"h17s", "Apple M5 Pro", "25C56", "m5-macos26"},
        {"h19g", "Apple M7", "28A1", "m5-macos27"},
        {"h11", "", "21A1", "m1-macos13"},
        {"", "Apple silicon", "", "m1-macos13"},
    };
    for (size_t i = 0; i < COUNT(machines); i++) {
        char name[TARGET_NAME_SIZE];
        device_name_target(machines[i][0], machines[i][1], machines[i][2], name);
        ck_assert_str_eq(name, machines[i][3]);
    }
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_loop_test(tests, compiles_what_the_chip_does, 0, COUNT(targets));
    tcase_add_loop_test(tests, a_deep_chain_takes_the_service_down, 0, 2);
    tcase_add_test(tests, refuses_the_ops_that_it_is_told_to);
    tcase_add_loop_test(tests, errs_where_the_chip_does, 0, COUNT(targets));
    tcase_add_test(tests, a_mask_that_is_an_input_is_used);
    tcase_add_loop_test(tests, the_engine_names_the_target, 0, COUNT(targets));
    tcase_add_test(tests, names_machines_that_the_standin_is_not);
}
