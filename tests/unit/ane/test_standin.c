/* The stand-in has the traps that it claims, or the tests that avoid them would show nothing. */
#include "proto/system/clock.h"
#include "tests/unit/ane/rig.h"

#define RELU "func main<ios18>(T x) { T y = relu(x = x); } -> (y);"

START_TEST(the_127th_load_fails) {
    REQUIRE(rig_open(false));
    const variant *source = rig_variant("relu", RELU);
    engine_program *programs[127];
    for (size_t i = 0; i < 126; i++)
        REQUIRE(rig_load(source, &programs[i]));
    REQUIRE_FAILURE(rig_load(source, &programs[126]), CODE_BUSY, "0x50004");
    for (size_t i = 0; i < 126; i++)
        ane_engine.unload(programs[i]);
}

START_TEST(a_short_surface_fails_the_eval) {
    REQUIRE(rig_open(false));
    const variant *source =
        rig_variant("tall", "func main<ios18>(tensor<fp16, [512, 1]> x) { tensor<fp16, "
                            "[512, 1]> y = relu(x = x); } -> (y);");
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

START_TEST(a_marker_sets_the_dispatch_time) {
    rig_control("sleep=1 dispatch_us=1");
    REQUIRE(rig_open(false));
    const variant *source =
        rig_variant("marked", "func main<ios18>(T x) { T y_standin_dispatch_us_2000 = "
                              "relu(x = x); } -> (y_standin_dispatch_us_2000);");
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
    tcase_add_test(tests, a_marker_sets_the_dispatch_time);
}
