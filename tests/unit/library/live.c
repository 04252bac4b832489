/* The library against a real daemon. tests/system/test_library.py runs it, with the device's name
 * in TEST_DEVICE. Loop tests run on a lane (0) and on the socket (1). */
#include <stdlib.h>

#include "tests/unit/library/suites.h"

/* 21 is no multiple of the Neural Engine's row size, so its strides differ from packed ones. */
enum {
    ROWS = 3,
    COLUMNS = 21,
    COUNT = ROWS * COLUMNS
};

#define MATRIX "tensor<fp16, [1, 3, 1, 21]>"

static const char adder[] =
    "program(1.3) { func main<ios18>(" MATRIX " x) {" MATRIX " w = const()[val = " MATRIX
    "(BLOBFILE(path = string(\"@model_path/w.bin\"), offset = uint64(64)))];" MATRIX
    " y = add(x = x, y = w); } -> (y); }";

static const char counter[] =
    "program(1.3) { func main<ios18>(state<" MATRIX "> total, " MATRIX " x) {" MATRIX
    " old = read_state(input = total);" MATRIX " y = add(x = old, y = x);"
    "write_state(data = y, input = total); } -> (y); }";

static aneb_client *client;
static aneb_model *model;
static float ramp[COUNT];

static aneb_client *connect_by(aneb_transport transport) {
    aneb_connect_options options = {
        .size = sizeof options, .transport = transport, .flags = ANEB_CONNECT_NO_START};
    aneb_client *made = NULL;
    assert_ok(aneb_connect(&options, &made));
    return made;
}

static aneb_device test_device(void) {
    const char *name = getenv("TEST_DEVICE");
    return name && strcmp(name, "ane") == 0 ? ANEB_DEVICE_ANE : ANEB_DEVICE_CPU;
}

/* The weights are 0, 1, 2 and so on. */
static void set_up(const char *text, aneb_transport transport) {
    uint16_t halves[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ramp[i] = (float)i;
    aneb_float16_from_float32(halves, ramp, COUNT);
    aneb_weights *weights = NULL;
    uint64_t offset;
    assert_ok(aneb_weights_create(&weights));
    assert_ok(aneb_weights_add(weights, ANEB_FLOAT16, halves, sizeof halves, &offset));
    size_t bytes;
    const void *file = aneb_weights_data(weights, &bytes);
    aneb_source *source = NULL;
    assert_ok(aneb_source_from_memory(ANEB_FORMAT_MIL, text, strlen(text), "test", &source));
    assert_ok(aneb_source_add_file(source, "w.bin", file, bytes));
    client = connect_by(transport);
    aneb_load_options options = {.size = sizeof options, .device = test_device()};
    assert_ok(aneb_load_source(client, source, &options, &model));
    aneb_source_free(source);
    aneb_weights_free(weights);
}

static void tear_down(void) {
    aneb_model_free(model);
    aneb_disconnect(client);
}

static void expect_ramp_times(const float *values, float factor) {
    for (size_t i = 0; i < COUNT; i++)
        ck_assert_float_eq(values[i], factor * (float)i);
}

static void expect_packed_ramp_times(aneb_surface *surface, float factor) {
    float values[COUNT];
    aneb_float32_from_float16(values, aneb_surface_lock(surface, ANEB_ACCESS_READ), COUNT);
    aneb_surface_unlock(surface, ANEB_ACCESS_READ);
    expect_ramp_times(values, factor);
}

static aneb_surface *surface_for(const char *port, aneb_layout layout) {
    aneb_surface *surface = NULL;
    assert_ok(aneb_surface_for_port(model, port, layout, ANEB_SURFACE_DEFAULT, &surface));
    return surface;
}

/* Adds the weights to the surface, in place. */
static aneb_plan *accumulator(aneb_surface *surface) {
    aneb_binding bindings[] = {{"x", surface}, {"y", surface}};
    aneb_plan *plan = NULL;
    assert_ok(aneb_plan_create(client, &(aneb_step){model, bindings, 2}, 1, &plan));
    return plan;
}

START_TEST(a_model_runs_on_plain_memory) {
    set_up(adder, _i);
    float y[COUNT];
    aneb_input input = {"x", ANEB_FLOAT32, ramp, sizeof ramp};
    aneb_output output = {"y", ANEB_FLOAT32, y, sizeof y};
    assert_ok(aneb_run(model, &input, 1, &output, 1));
    expect_ramp_times(y, 2);
    ck_assert_int_eq(aneb_model_get_info(model)->device, test_device());
    tear_down();
}

START_TEST(wrong_tensors_are_named) {
    set_up(adder, ANEB_TRANSPORT_LANE);
    aneb_input good = {"x", ANEB_FLOAT32, ramp, sizeof ramp};
    assert_fails(aneb_run(model, NULL, 0, NULL, 0), ANEB_INVALID_ARGUMENT, "\"x\" is missing");
    assert_fails(aneb_run(model, (aneb_input[]){good, good}, 2, NULL, 0), ANEB_INVALID_ARGUMENT,
                 "twice");
    assert_fails(aneb_run(model, &(aneb_input){"z", ANEB_FLOAT32, ramp, 4}, 1, NULL, 0),
                 ANEB_NOT_FOUND, "it has x, y");
    assert_fails(aneb_run(model, &(aneb_input){"x", ANEB_FLOAT32, ramp, 4}, 1, NULL, 0),
                 ANEB_INVALID_ARGUMENT, "float16 [1, 3, 1, 21], which is 252 bytes of float32");
    assert_fails(aneb_run(model, &good, 1, &(aneb_output){"y", ANEB_INT32, ramp, sizeof ramp}, 1),
                 ANEB_INVALID_ARGUMENT, "of int32");
    ramp[5] = 70000;
    assert_fails(aneb_run(model, &good, 1, NULL, 0), ANEB_INVALID_ARGUMENT, "element 5 is 70000");
    tear_down();
}

START_TEST(state_lasts_from_run_to_run_and_can_be_set) {
    set_up(counter, ANEB_TRANSPORT_LANE);
    float total[COUNT];
    aneb_input inputs[] = {{"x", ANEB_FLOAT32, ramp, sizeof ramp},
                           {"total", ANEB_FLOAT32, ramp, sizeof ramp}};
    aneb_output output = {"total", ANEB_FLOAT32, total, sizeof total};
    for (int runs = 1; runs <= 3; runs++) {
        assert_ok(aneb_run(model, inputs, 1, &output, 1));
        expect_ramp_times(total, (float)runs);
    }
    assert_ok(aneb_run(model, inputs, 2, &output, 1));
    expect_ramp_times(total, 2);
    tear_down();
}

START_TEST(a_full_queue_completes_in_order) {
    set_up(adder, _i);
    aneb_surface *in = surface_for("x", ANEB_LAYOUT_DEVICE);
    aneb_surface *out = surface_for("y", ANEB_LAYOUT_PACKED);
    aneb_binding bindings[] = {{"x", in}, {"y", out}};
    aneb_plan *plan = NULL;
    assert_ok(aneb_plan_create(client, &(aneb_step){model, bindings, 2}, 1, &plan));
    ck_assert_int_eq(aneb_plan_get_info(plan)->transport, _i);
    aneb_surface_free(in);
    uint64_t count = 0;
    while (aneb_submit(plan, count, 0) == ANEB_OK)
        count++;
    ck_assert_uint_ge(count, 127);
    for (uint64_t tag = 0; tag < count; tag++) {
        aneb_completion done;
        assert_ok(aneb_wait(client, ANEB_FOREVER, &done));
        assert_ok(done.status);
        ck_assert_uint_eq(done.tag, tag);
    }
    expect_packed_ramp_times(out, 1);
    aneb_surface_free(out);
    aneb_plan_free(plan);
    tear_down();
}

START_TEST(expired_and_cancelled_evals_write_nothing) {
    set_up(adder, _i);
    aneb_surface *total = surface_for("x", ANEB_LAYOUT_PACKED);
    aneb_plan *plan = accumulator(total);
    assert_ok(aneb_submit(plan, 0, 1));
    aneb_completion done;
    assert_ok(aneb_wait(client, ANEB_FOREVER, &done));
    ck_assert_int_eq(done.status, ANEB_EXPIRED);
    ck_assert_str_ne(aneb_last_error(), "");
    for (int i = 0; i < 20; i++)
        assert_ok(aneb_submit(plan, 1, 0));
    assert_ok(aneb_cancel(client, 1));
    float ran = 0;
    while (aneb_wait(client, ANEB_FOREVER, &done) == ANEB_OK) {
        ck_assert(done.status == ANEB_OK || done.status == ANEB_CANCELLED);
        ran += done.status == ANEB_OK;
    }
    expect_packed_ramp_times(total, ran);
    aneb_plan_free(plan);
    aneb_surface_free(total);
    tear_down();
}

START_TEST(steps_hand_a_tensor_on_without_a_copy) {
    set_up(adder, ANEB_TRANSPORT_LANE);
    aneb_surface *first = surface_for("x", ANEB_LAYOUT_DEVICE);
    aneb_surface *second = surface_for("y", ANEB_LAYOUT_DEVICE);
    aneb_surface *last = surface_for("y", ANEB_LAYOUT_PACKED);
    aneb_step steps[] = {{model, (aneb_binding[]){{"x", first}, {"y", second}}, 2},
                         {model, (aneb_binding[]){{"x", second}, {"y", last}}, 2}};
    aneb_plan *plan = NULL;
    assert_ok(aneb_plan_create(client, steps, 2, &plan));
    assert_ok(aneb_model_prepare(model, ANEB_PREPARE_PIN));
    assert_ok(aneb_eval(plan, NULL));
    expect_packed_ramp_times(last, 2);
    ck_assert(!aneb_plan_get_info(plan)->step_copies[0]);
    ck_assert(aneb_plan_get_info(plan)->step_copies[1] == (test_device() == ANEB_DEVICE_ANE));
    aneb_plan_free(plan);
    aneb_surface_free(first);
    aneb_surface_free(second);
    aneb_surface_free(last);
    tear_down();
}

/* Of the default kind (0) and of shared memory (1). */
START_TEST(another_client_sees_a_surface_only_by_its_token) {
    set_up(adder, ANEB_TRANSPORT_LANE);
    aneb_client *other = connect_by(ANEB_TRANSPORT_LANE);
    aneb_surface_options options = {.size = sizeof options, .bytes = sizeof ramp, .kind = _i};
    aneb_surface *theirs = NULL;
    assert_ok(aneb_surface_create(other, &options, &theirs));
    aneb_plan *plan = NULL;
    aneb_step step = {model, &(aneb_binding){"x", theirs}, 1};
    assert_fails(aneb_plan_create(client, &step, 1, &plan), ANEB_INVALID_ARGUMENT, "another");
    char *token = NULL;
    aneb_surface *ours = NULL;
    assert_ok(aneb_surface_export(theirs, &token));
    assert_fails(aneb_surface_import(client, "0", &ours), ANEB_NOT_FOUND, "token");
    assert_ok(aneb_surface_import(client, token, &ours));
    plan = accumulator(ours);
    assert_ok(aneb_eval(plan, NULL));
    aneb_disconnect(other);
    expect_packed_ramp_times(theirs, 1);
    aneb_free(token);
    aneb_plan_free(plan);
    aneb_surface_free(ours);
    aneb_surface_free(theirs);
    tear_down();
}

START_TEST(a_cached_program_is_described_and_loaded_by_id) {
    set_up(counter, ANEB_TRANSPORT_LANE);
    const char *id = aneb_model_get_info(model)->program_id;
    aneb_source *source = NULL;
    aneb_signature *signature = NULL;
    assert_ok(aneb_source_open(id, &source));
    assert_ok(aneb_describe(client, source, &signature));
    ck_assert_str_eq(signature->program_id, id);
    ck_assert_str_eq(signature->default_function, "main");
    ck_assert_uint_eq(signature->functions[0]->port_count, 2);
    ck_assert_uint_eq(signature->functions[0]->ports[1]->shape[3], COLUMNS);
    ck_assert_str_eq(signature->functions[0]->outputs[0]->name, "y");
    aneb_model *again = NULL;
    aneb_load_options options = {.size = sizeof options, .device = test_device()};
    assert_ok(aneb_load(client, id, &options, &again));
    ck_assert(aneb_model_get_info(again)->cached);
    aneb_model_free(again);
    aneb_free(signature);
    aneb_source_free(source);
    tear_down();
}

START_TEST(a_flexible_model_keeps_its_state_from_shape_to_shape) {
    static const char text[] =
        "program(1.3) { func main<ios18>(state<" MATRIX "> total, tensor<fp16, [1, ?, 1, 21]> x) {"
        "tensor<fp16, [1, 1, 1, 21]> sum = reduce_sum(x = x, axes = tensor<int32, [1]>([1]),"
        "keep_dims = bool(true));" MATRIX " old = read_state(input = total);" MATRIX
        " y = add(x = old, y = sum); write_state(data = y, input = total); } -> (y); }";
    aneb_source *source = NULL;
    assert_ok(aneb_source_from_memory(ANEB_FORMAT_MIL, text, strlen(text), "test", &source));
    client = connect_by(ANEB_TRANSPORT_LANE);
    aneb_load_options options = {
        .size = sizeof options, .device = test_device(), .flags = ANEB_LOAD_FLEXIBLE};
    assert_ok(aneb_load_source(client, source, &options, &model));
    aneb_source_free(source);
    ck_assert_int_eq(aneb_run(model, NULL, 0, NULL, 0), ANEB_INVALID_ARGUMENT);
    ck_assert_ptr_nonnull(strstr(aneb_last_error(), "aneb_model_reshape"));
    float ones[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = 1;
    static const uint64_t lengths[] = {3, 2, 2, 3};
    float expected = 0;
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        aneb_shape shape = {"x", 4, (uint64_t[]){1, lengths[i], 1, COLUMNS}};
        assert_ok(aneb_model_reshape(model, &shape, 1));
        float y[COUNT];
        aneb_input input = {"x", ANEB_FLOAT32, ones, lengths[i] * COLUMNS * sizeof *ones};
        assert_ok(aneb_run(model, &input, 1, &(aneb_output){"y", ANEB_FLOAT32, y, sizeof y}, 1));
        expected += (float)lengths[i];
        ck_assert_float_eq(y[COUNT - 1], expected);
    }
    aneb_shape wrong = {"x", 4, (uint64_t[]){1, 2, 1, COLUMNS + 1}};
    ck_assert_int_eq(aneb_model_reshape(model, &wrong, 1), ANEB_INVALID_ARGUMENT);
    ck_assert_uint_eq(aneb_model_find_port(model, "x")->shape[1], 3);
    tear_down();
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_model_runs_on_plain_memory, 0, 2);
    tcase_add_test(tests, wrong_tensors_are_named);
    tcase_add_test(tests, state_lasts_from_run_to_run_and_can_be_set);
    tcase_add_test(tests, a_flexible_model_keeps_its_state_from_shape_to_shape);
    tcase_add_loop_test(tests, a_full_queue_completes_in_order, 0, 2);
    tcase_add_loop_test(tests, expired_and_cancelled_evals_write_nothing, 0, 2);
    tcase_add_test(tests, steps_hand_a_tensor_on_without_a_copy);
    tcase_add_loop_test(tests, another_client_sees_a_surface_only_by_its_token, 0, 2);
    tcase_add_test(tests, a_cached_program_is_described_and_loaded_by_id);
}
