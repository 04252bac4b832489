/* The stand-in has the traps that it claims, or the tests that avoid them would show nothing. */
#include "proto/system/clock.h"
#include "tests/unit/ane/rig.h"

#define RELU "func main<ios18>(T x) { T y = relu(x = x); } -> (y);"

START_TEST(the_127th_load_fails) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("relu", RELU, NULL);
    engine_program *programs[127];
    for (size_t i = 0; i < 126; i++)
        REQUIRE(rig_load(source, &programs[i]));
    REQUIRE_FAILURE(rig_load(source, &programs[126]), CODE_BUSY, "0x50004");
    for (size_t i = 0; i < 126; i++)
        ane_engine.unload(programs[i]);
}

START_TEST(a_short_surface_fails_the_eval) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("tall",
                                        "func main<ios18>(tensor<fp16, [512, 1]> x) { tensor<fp16, "
                                        "[512, 1]> y = relu(x = x); } -> (y);",
                                        NULL);
    engine_program *program;
    iosurface surface;
    engine_binding *binding;
    REQUIRE(rig_load(source, &program) && iosurface_create(1024, false, &surface, &rig_error));
    engine_buffer overstated = {surface.base, SIZE_MAX, surface.reference};
    REQUIRE(ane_engine.bind(program, 0, (engine_buffer[]){overstated, overstated}, &binding,
                            &rig_error));
    REQUIRE_FAILURE(ane_engine.eval(binding, &rig_error), CODE_DEVICE, "status=0x1d");
    ane_engine.unbind(binding);
    iosurface_release(&surface);
    ane_engine.unload(program);
}

START_TEST(the_mask_is_ignored) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant(
        "attention",
        "func main<ios18>(tensor<fp16, [1, 3, 3]> x, tensor<fp16, [1, 3, 3]> mask) { tensor<fp16, "
        "[1, 3, 3]> y = "
        "scaled_dot_product_attention(query = x, key = x, value = x, attn_mask = mask); } -> (y);",
        NULL);
    engine_program *program;
    REQUIRE(rig_load(source, &program));
    ck_assert_uint_eq(ane_engine.tensor(program, 0, 0).order, 0);
    ck_assert_uint_eq(ane_engine.tensor(program, 0, 1).order, UINT32_MAX);
    ane_engine.unload(program);
}

static const char *const refused[] = {
    "func main<ios18>(F x) { F y = relu(x = x); } -> (y);",
    "func main<ios18>(T x, state<T> s) { T old = read_state(input = s); T y = add(x = x, y = old); "
    "} -> (y);",
    "func main<ios18>(tensor<fp16, [1, 1, 1, 1]> x) { tensor<fp16, [1, 1, 1, 1]> y = conv(x = x, "
    "weight = x); } -> (y);",
};

START_TEST(some_programs_are_refused) {
    REQUIRE(rig_open(false));
    REQUIRE_FAILURE(ane_engine.compile(rig_variant("refused", refused[_i], NULL), &rig_error),
                    CODE_REFUSED, "ANECCompile() FAILED");
}

START_TEST(a_marker_sets_the_dispatch_time) {
    rig_control("sleep=1 dispatch_us=1");
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("marked",
                                        "func main<ios18>(T x) { T y_standin_dispatch_us_2000 = "
                                        "relu(x = x); } -> (y_standin_dispatch_us_2000);",
                                        NULL);
    engine_program *program;
    rig_binding bound;
    REQUIRE(rig_load(source, &program));
    rig_bind(program, source, 0, &bound);
    rig_write(&bound, 0, 1, 1);
    int64_t start = clock_now();
    REQUIRE(ane_engine.eval(bound.binding, &rig_error));
    ck_assert_int_ge(clock_now() - start, 2 * MILLISECOND);
    rig_expect(&bound, 1, 0, 0);
    rig_unbind(&bound);
    ane_engine.unload(program);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_test(tests, the_127th_load_fails);
    tcase_add_test(tests, a_short_surface_fails_the_eval);
    tcase_add_test(tests, the_mask_is_ignored);
    tcase_add_loop_test(tests, some_programs_are_refused, 0, sizeof refused / sizeof *refused);
    tcase_add_test(tests, a_marker_sets_the_dispatch_time);
}
