/* The ane engine against the stand-in. A loop of two runs by the client route, then in memory. */
#include <stdio.h>
#include <string.h>

#include "daemon/engine/ane/model.h"
#include "daemon/os/files.h"
#include "tests/unit/ane/rig.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define DOUBLING "func main<ios18>(T x) { T y = add(x = x, y = x); } -> (y);"
#define DOUBLING_FLOATS                                                                            \
    "func main<ios18>(F x) { T a = cast(x = x, dtype = string(\"fp16\")); T b = add(x = a, y = "   \
    "a);"                                                                                          \
    " F y = cast(x = b, dtype = string(\"fp32\")); } -> (y);"

/* Leaves the program unloaded. Returns the type that its input had. */
static tensor_dtype check_doubling(const variant *source) {
    engine_program *program;
    rig_binding bound;
    REQUIRE(rig_load(source, &program));
    rig_bind(program, source, 0, &bound);
    rig_write(&bound, 0, 1, 1);
    REQUIRE(ane_engine.eval(bound.binding, &rig_error));
    rig_expect(&bound, 1, 2, 2);
    rig_unbind(&bound);
    ane_engine.unload(program);
    return bound.wanted[0].layout.dtype;
}

START_TEST(binds_functions_and_ports_by_name) {
    REQUIRE(rig_open(_i));
    const variant *source = rig_variant(
        "two", "func main<ios18>(T b, T unused, T a) { T sum = add(x = a, y = b); T gap = "
               "sub(x = a, y = b);"
               " T twice = add(x = b, y = b); } -> (sum, twice, gap);"
               "func other<ios18>(T a, T b) { T gap = sub(x = b, y = a); } -> (gap);");
    engine_program *program;
    rig_binding first;
    rig_binding second;
    REQUIRE(rig_load(source, &program));
    rig_bind(program, source, 0, &first);
    rig_bind(program, source, 1, &second);
    ck_assert_uint_eq(first.wanted[0].layout.strides[0], 64);
    rig_write(&first, 0, 1, 1);
    rig_write(&first, 2, 100, 3);
    rig_write(&second, 0, 5, 0);
    rig_write(&second, 1, 0, 1);
    REQUIRE(ane_engine.eval(first.binding, &rig_error) &&
            ane_engine.eval(second.binding, &rig_error));
    rig_expect(&first, 3, 101, 4);
    rig_expect(&first, 4, 2, 2);
    rig_expect(&first, 5, 99, 2);
    rig_expect(&second, 2, -5, 1);
    ck_assert_int_eq(rig_counter("loads"), 1);
    ck_assert_int_eq(rig_counter("in_memory_models") > 0, _i);
    rig_unbind(&first);
    rig_unbind(&second);
    ane_engine.unload(program);
}

START_TEST(compiles_only_when_apple_has_no_copy) {
    REQUIRE(rig_open(_i));
    const variant *source = rig_variant("doubling", DOUBLING);
    check_doubling(source);
    check_doubling(source);
    rig_remove("doubling/ane");
    check_doubling(source);
    ck_assert_int_eq(rig_counter("compiles"), 1);
    rig_remove("compiled");
    check_doubling(source);
    ck_assert_int_eq(rig_counter("compiles"), 2);
    ane_engine.purge(source->folder);
    check_doubling(source);
    ck_assert_int_eq(rig_counter("compiles"), 3);
}

START_TEST(works_if_apples_cache_does_not) {
    rig_control("cache=0");
    REQUIRE(rig_open(_i));
    const variant *source = rig_variant("doubling", DOUBLING);
    check_doubling(source);
    check_doubling(source);
}

START_TEST(purges_a_variant_that_is_gone) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("doubling", DOUBLING);
    check_doubling(source);
    rig_remove("doubling");
    ane_engine.purge(source->folder);
    ck_assert_int_eq(rig_counter("purges"), 1);
}

/* It went by the folder half/ in place of program/. */
START_TEST(purges_what_the_first_release_compiled) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("old", DOUBLING);
    path_buffer program;
    path_buffer half;
    ck_assert_int_eq(rename(path_join(program, source->folder, "program"),
                            path_join(half, source->folder, "half")),
                     0);
    apple_model model;
    REQUIRE(model_open(&client_route, half, "old", &model, &rig_error) &&
            model_compile(&model, &rig_error));
    model_close(&model);
    ane_engine.purge(source->folder);
    ck_assert_int_eq(rig_counter("purges"), 1);
}

#define WEIGHT(file) "fp16(BLOBFILE(path = string(\"@model_path/" file "\"), offset = uint64(64)))"

START_TEST(several_weight_files_in_memory_are_no_verdict) {
    /* A header, the record of one float16, and its data. */
    static const uint32_t file[48] = {1, 2, [16] = 0xDEADBEEF, 1, 2, 0, 128};
    REQUIRE(rig_open(true));
    const variant *source =
        rig_variant("two", "func main<ios18>(T x) { T s = add(x = x, y = " WEIGHT(
                               "a") "); T y = add(x = s, y = " WEIGHT("b") "); } -> (y);");
    path_buffer path;
    REQUIRE(
        file_write(path_join(path, source->folder, "program/a"), file, sizeof file, &rig_error));
    REQUIRE(
        file_write(path_join(path, source->folder, "program/b"), file, sizeof file, &rig_error));
    REQUIRE_FAILURE(ane_engine.compile(source, &rig_error), CODE_DEVICE, "verifyBundleAtPath");
    rig_control("target=m2-macos14");
    REQUIRE(ane_engine.compile(source, &rig_error));
}

START_TEST(replaces_a_copy_that_will_not_load) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("doubling", DOUBLING);
    check_doubling(source);
    rig_control("load=refuse load_times=1");
    check_doubling(source);
    ck_assert_int_eq(rig_counter("compiles"), 2);
    rig_control("load=refuse");
    engine_program *program;
    REQUIRE_FAILURE(rig_load(source, &program), CODE_REFUSED, "stand-in M4 (h16g)");
    ck_assert_int_eq(rig_counter("compiles"), 3);
}

/* A want of room says nothing about the copy, and a compile can take minutes. */
static const struct {
    const char *controls;
    error_code code;
    int recompiles;
} failed_loads[] = {
    {"load=fail", CODE_DEVICE, 1},    {"load=throw", CODE_DEVICE, 1},
    {"load=silent", CODE_DEVICE, 1},  {"load=bundle", CODE_DEVICE, 1},
    {"load=no_memory", CODE_BUSY, 1}, {"load=no_resources", CODE_BUSY, 1},
    {"load=full", CODE_BUSY, 0},      {"load=too_big", CODE_BUSY, 0},
    {"load=busy", CODE_BUSY, 0},      {"load_cap=0", CODE_BUSY, 0},
};

START_TEST(replaces_a_copy_in_doubt_only_once) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("doubling", DOUBLING);
    for (int round = 1; round <= 2; round++) {
        rig_control("");
        check_doubling(source);
        rig_control(failed_loads[_i].controls);
        engine_program *program;
        for (int attempt = 0; attempt < 3; attempt++)
            REQUIRE_FAILURE(rig_load(source, &program), failed_loads[_i].code, "");
        ck_assert_int_eq(rig_counter("compiles"), 1 + round * failed_loads[_i].recompiles);
    }
}

static const char *const transients[] = {"preempted", "not_ready", "power_on"};

START_TEST(retries_what_apple_calls_transient) {
    char controls[96];
    snprintf(controls, sizeof controls, "eval=%s eval_times=3 load=power_on load_times=2",
             transients[_i]);
    rig_control(controls);
    REQUIRE(rig_open(false));
    check_doubling(rig_variant("doubling", DOUBLING));
    ck_assert_int_eq(rig_counter("evals"), 4);
    ck_assert_int_eq(rig_counter("loads"), 3);
    ck_assert_int_eq(rig_counter("compiles"), 1);
}

START_TEST(reports_the_type_that_the_device_has) {
    REQUIRE(rig_open(false));
    ck_assert_int_eq(check_doubling(rig_variant("floats", DOUBLING_FLOATS)), DTYPE_FLOAT32);
    ck_assert_int_eq(check_doubling(rig_variant("halves", DOUBLING)), DTYPE_FLOAT16);
    ck_assert_int_eq(rig_counter("loads"), 2);
}

START_TEST(tells_verdicts_from_passing_failures) {
    static const struct {
        const char *controls;
        error_code code;
        const char *fragment;
    } faults[] = {
        {"compile=refuse", CODE_REFUSED, "CompilationFailure"},
        {"compile=fail", CODE_DEVICE, "4097"},
        {"compile=bundle", CODE_DEVICE, "verifyBundleAtPath"},
        {"compile=throw", CODE_DEVICE, "told to throw"},
        {"compile=silent", CODE_DEVICE, "could not compile"},
        {"load=fail", CODE_DEVICE, "4097"},
        {"load=throw", CODE_DEVICE, "told to throw"},
        {"load=busy", CODE_BUSY, "out of memory"},
        {"load_cap=0", CODE_BUSY, "0x50004"},
    };
    REQUIRE(rig_open(_i));
    const variant *source = rig_variant("doubling", DOUBLING);
    for (size_t i = 0; i < COUNT(faults); i++) {
        rig_control(faults[i].controls);
        engine_program *program;
        REQUIRE_FAILURE(rig_load(source, &program), faults[i].code, faults[i].fragment);
    }
    rig_control("");
    check_doubling(source);
}

START_TEST(a_failed_eval_fails_alone) {
    REQUIRE(rig_open(_i));
    const variant *source = rig_variant("doubling", DOUBLING);
    engine_program *program;
    rig_binding bound;
    REQUIRE(rig_load(source, &program));
    rig_bind(program, source, 0, &bound);
    rig_control("eval=throw");
    REQUIRE_FAILURE(ane_engine.eval(bound.binding, &rig_error), CODE_DEVICE, "exception");
    rig_control("eval=cancel");
    REQUIRE_FAILURE(ane_engine.eval(bound.binding, &rig_error), CODE_DEVICE, "cancelled");
    char controls[64];
    snprintf(controls, sizeof controls, "eval=cancel eval_times=%d",
             (int)rig_counter("eval_faults") + 3);
    rig_control(controls);
    REQUIRE(ane_engine.eval(bound.binding, &rig_error));
    rig_control("forget=1");
    REQUIRE_FAILURE(ane_engine.eval(bound.binding, &rig_error), CODE_NOT_FOUND, "forgotten");
    rig_unbind(&bound);
    ane_engine.unload(program);
    check_doubling(source);
}

START_TEST(checks_ports_and_sizes_before_apple) {
    REQUIRE(rig_open(false));
    const variant *booleans = rig_variant(
        "booleans",
        "func main<ios18>(T x) { tensor<bool, [3, 21]> y = less(x = x, y = x); } -> (y);");
    engine_program *program;
    REQUIRE_FAILURE(rig_load(booleans, &program), CODE_REFUSED, "output y is bool [3, 21]");
    ck_assert_int_eq(rig_counter("compiles"), 0);
    REQUIRE(rig_load(rig_variant("doubling", DOUBLING), &program));
    iosurface surface;
    REQUIRE(iosurface_create(1, false, &surface, &rig_error));
    engine_buffer packed = {surface.base, RIG_ELEMENTS * sizeof(uint16_t), surface.reference};
    engine_binding *binding;
    REQUIRE_FAILURE(
        ane_engine.bind(program, 0, (engine_buffer[]){packed, packed}, &binding, &rig_error),
        CODE_INVALID_ARGUMENT, "x needs a surface of 192 bytes");
    iosurface_release(&surface);
    ane_engine.unload(program);
}

START_TEST(leaks_no_object) {
    REQUIRE(rig_open(_i));
    const variant *source = rig_variant("doubling", DOUBLING);
    int64_t counts[4];
    for (size_t round = 0; round < COUNT(counts); round++) {
        engine_program *program;
        rig_control("count_objects=1 compile=throw");
        ck_assert(!rig_load(source, &program));
        rig_control("count_objects=1 compile=refuse");
        ck_assert(!rig_load(source, &program));
        rig_control("count_objects=1");
        check_doubling(source);
        ane_engine.purge(source->folder);
        counts[round] = rig_counter("objects");
    }
    ck_assert_int_gt(counts[2], 0);
    ck_assert_int_eq(counts[3], counts[2]);
}

START_TEST(falls_back_to_the_in_memory_route) {
    rig_control("client_route=0");
    REQUIRE(rig_open(false));
    check_doubling(rig_variant("doubling", DOUBLING));
    ck_assert_int_gt(rig_counter("in_memory_models"), 0);
}

static const struct {
    const char *controls;
    error_code code;
    const char *fragment;
} gates[] = {
    {"self_test=wrong", CODE_UNAVAILABLE, "should be"},
    {"self_test=exposed eval=throw", CODE_UNAVAILABLE, "exception"},
    {"has_ane=0", CODE_UNAVAILABLE, "no Neural Engine"},
    {"drop=objectWithIOSurface:", CODE_UNAVAILABLE, "lacks +[_ANEIOSurfaceObject"},
    {"drop=purgeCompiledModel:,localModelPath", CODE_UNAVAILABLE,
     "lacks -[_ANEClient purgeCompiledModel:]"},
    {"retype=modelAtURL:key: drop=localModelPath", CODE_UNAVAILABLE,
     "+[_ANEModel modelAtURL:key:] other types"},
    {"load_cap=0", CODE_BUSY, "no free slot"},
};

START_TEST(does_not_open_what_it_cannot_trust) {
    rig_control(gates[_i].controls);
    REQUIRE_FAILURE(rig_open(false), gates[_i].code, gates[_i].fragment);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_loop_test(tests, binds_functions_and_ports_by_name, 0, 2);
    tcase_add_loop_test(tests, compiles_only_when_apple_has_no_copy, 0, 2);
    tcase_add_loop_test(tests, works_if_apples_cache_does_not, 0, 2);
    tcase_add_test(tests, purges_a_variant_that_is_gone);
    tcase_add_test(tests, replaces_a_copy_that_will_not_load);
    tcase_add_loop_test(tests, replaces_a_copy_in_doubt_only_once, 0, COUNT(failed_loads));
    tcase_add_loop_test(tests, retries_what_apple_calls_transient, 0, COUNT(transients));
    tcase_add_test(tests, purges_what_the_first_release_compiled);
    tcase_add_test(tests, several_weight_files_in_memory_are_no_verdict);
    tcase_add_test(tests, reports_the_type_that_the_device_has);
    tcase_add_loop_test(tests, tells_verdicts_from_passing_failures, 0, 2);
    tcase_add_loop_test(tests, a_failed_eval_fails_alone, 0, 2);
    tcase_add_test(tests, checks_ports_and_sizes_before_apple);
    tcase_add_loop_test(tests, leaks_no_object, 0, 2);
    tcase_add_test(tests, falls_back_to_the_in_memory_route);
    tcase_add_loop_test(tests, does_not_open_what_it_cannot_trust, 0, COUNT(gates));
}
