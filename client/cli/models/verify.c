/* aneb verify: the same inputs on the ANE, on the CPU and in float32, and how far the results
 * differ. */

#include <string.h>
#include <time.h>

#include "client/cli/models/drift.h"
#include "client/cli/models/inputs.h"
#include "client/cli/support/element.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/table.h"
#include "proto/system/clock.h"

/* The ANE computes in float16 throughout, which costs a sound model up to a few percent. */
#define DEFAULT_TOLERANCE 0.03
/* The daemon's own check runs on one core, at low priority, and up to four times. */
#define LEAST_PATIENCE (5 * SECOND)
#define PATIENCE_FACTOR 20
#define POLL_INTERVAL (10 * MILLISECOND)

static const command_option tolerance_option = {.name = "tolerance",
                                                .value = "X",
                                                .help =
                                                    "Error allowed, over the peak (default: 0.03)",
                                                .most = 1e9};

typedef struct {
    model_session session;
    input_list inputs;
    workload subject;
    workload reference;
    bool lacks_ane; /* The subject is on the CPU for that reason. */
    json_t *drift;
    bool was_found_wrong; /* By the daemon's second opinion, which it now forms again. */
    const char *verdict;  /* What became of that. */
} verify_state;

/* `auto` could put both on the CPU, and then the ANE would not be verified. */
static bool load_subject(verify_state *state, error_info *error) {
    aneb_load_options *options = &state->session.options;
    aneb_model **model = &state->subject.model;
    options->flags |= ANEB_LOAD_WAIT_FOR_SPLIT | ANEB_LOAD_RECHECK;
    if (options->device == ANEB_DEVICE_AUTO) {
        if (model_load(&state->session, model, error) &&
            aneb_model_get_info(*model)->device == ANEB_DEVICE_ANE)
            return true;
        aneb_model_free(*model);
        *model = NULL;
        options->device = ANEB_DEVICE_ANE;
        if (model_load(&state->session, model, error))
            return true;
        if (error->code != CODE_UNAVAILABLE)
            return false;
        state->lacks_ane = true;
        options->device = ANEB_DEVICE_CPU;
    }
    return model_load(&state->session, model, error);
}

/* Whether the daemon has the subject down as wrong, with its second opinion in that state. */
static bool is_down_as_wrong(const verify_state *state, const char *second_opinion) {
    const aneb_model_info *info = state->subject.info;
    error_info ignored;
    json_t *status = observer_status(state->session.client, &ignored);
    const json_t *models = json_object_get(status, "models");
    bool is_found = false;
    for (size_t i = 0; i < json_array_size(models); i++) {
        const json_t *model = json_array_get(models, i);
        is_found |= strcmp(member_text(model, "id"), info->program_id) == 0 &&
                    strcmp(member_text(model, "function"), info->function) == 0 &&
                    strcmp(member_text(model, "second_opinion"), second_opinion) == 0 &&
                    member_text(model, "wrong_numbers")[0];
    }
    json_decref(status);
    return is_found;
}

static void await_verdict(verify_state *state, int64_t time_taken) {
    int64_t limit = clock_now() + LEAST_PATIENCE + PATIENCE_FACTOR * time_taken;
    while (is_down_as_wrong(state, "pending")) {
        if (clock_now() > limit) {
            state->verdict = "unchanged";
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL}, NULL);
    }
    state->verdict = is_down_as_wrong(state, "wrong") ? "confirmed" : "cleared";
}

static bool load_both(verify_state *state, error_info *error) {
    aneb_load_options *options = &state->session.options;
    if (!load_subject(state, error) ||
        !workload_bind(&state->subject, state->session.client, WORKLOAD_FOR_DATA, error))
        return false;
    state->was_found_wrong = is_down_as_wrong(state, "pending");
    model_warn(state->session.client, state->subject.model);
    options->device = ANEB_DEVICE_CPU;
    options->flags = 0;
    options->precision = ANEB_PRECISION_MODEL;
    return model_load(&state->session, &state->reference.model, error) &&
           workload_bind(&state->reference, state->session.client, WORKLOAD_FOR_DATA, error);
}

static aneb_surface *surface_of(const workload *work, const aneb_port *port) {
    for (size_t i = 0; i < work->info->port_count; i++) {
        const aneb_port *own = work->info->ports[i];
        if (own->role == port->role && own->bytes == port->bytes && !strcmp(own->name, port->name))
            return work->surfaces[i];
    }
    return NULL;
}

static bool share_inputs(verify_state *state, error_info *error) {
    for (size_t i = 0; i < state->subject.info->port_count; i++) {
        const aneb_port *port = state->subject.info->ports[i];
        aneb_surface *from = state->subject.surfaces[i];
        aneb_surface *to = surface_of(&state->reference, port);
        if (!to)
            return FAIL(error, CODE_INTERNAL, "the devices disagree on the port '%s'", port->name);
        memcpy(aneb_surface_lock(to, ANEB_ACCESS_READ_WRITE),
               aneb_surface_lock(from, ANEB_ACCESS_READ), port->bytes);
        aneb_surface_unlock(from, ANEB_ACCESS_READ);
        aneb_surface_unlock(to, ANEB_ACCESS_READ_WRITE);
        bool is_integer = strchr("iu", dtype_kind((tensor_dtype)port->dtype)) != NULL;
        if (is_integer && port->role == ANEB_ROLE_INPUT && !inputs_find(&state->inputs, port->name))
            print_notice(STYLE_WARNING, "note", "'%s' is all zeros; -i gives it real values",
                         escape(port->name).text);
    }
    return true;
}

static json_t *compare_port(const aneb_port *port, aneb_surface *subject, aneb_surface *reference,
                            double tolerance) {
    tensor_dtype dtype = (tensor_dtype)port->dtype;
    size_t count = port_element_count(port);
    const void *found = aneb_surface_lock(subject, ANEB_ACCESS_READ);
    const void *expected = aneb_surface_lock(reference, ANEB_ACCESS_READ);
    element_difference difference = elements_compare(dtype, found, expected, count);
    element_summary ours = elements_summarise(dtype, found, count);
    element_summary theirs = elements_summarise(dtype, expected, count);
    aneb_surface_unlock(reference, ANEB_ACCESS_READ);
    aneb_surface_unlock(subject, ANEB_ACCESS_READ);
    json_t *result = port_json(port);
    json_object_update_new(
        result,
        json_pack("{sb so so so sI sI sI sI}", "ok",
                  difference.not_comparable == 0 && difference.relative <= tolerance, "max_error",
                  json_figure(difference.largest), "relative_error",
                  json_figure(difference.relative), "cosine", json_figure(difference.cosine),
                  "nans", (json_int_t)ours.nans, "infinities", (json_int_t)ours.infinities,
                  "reference_nans", (json_int_t)theirs.nans, "reference_infinities",
                  (json_int_t)theirs.infinities));
    return result;
}

static void print_text(const json_t *outputs, const device_facts *device) {
    static const table_column columns[] = {
        {"OUTPUT", .elastic = true}, {"MAX ERROR", .right = true},
        {"OF PEAK", .right = true},  {"COSINE", .right = true},
        {"NAN", .right = true},      {"INF", .right = true},
        {.heading = "VERDICT"},      {0},
    };
    printf("%s against cpu. NAN and INF count each, in that order.\n\n",
           escape(device->label).text);
    table rows = {.columns = columns};
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        table_add(&rows, "%s", member_text(output, "name"));
        table_add(&rows, "%.3g", member_number(output, "max_error"));
        if (json_is_number(json_object_get(output, "relative_error")))
            table_add(&rows, "%.3g%%", 100 * member_number(output, "relative_error"));
        else
            table_add(&rows, "-");
        table_add(&rows, "%.6f", member_number(output, "cosine"));
        table_add(&rows, "%.0f/%.0f", member_number(output, "nans"),
                  member_number(output, "reference_nans"));
        table_add(&rows, "%.0f/%.0f", member_number(output, "infinities"),
                  member_number(output, "reference_infinities"));
        table_add(&rows, member_flag(output, "ok") ? "ok" : "FAILED");
        table_style(&rows, member_flag(output, "ok") ? STYLE_GOOD : STYLE_BAD);
    }
    table_print(&rows);
}

static bool report(const verify_state *state, const command_line *line, error_info *error) {
    double tolerance = option_number(line, &tolerance_option, DEFAULT_TOLERANCE);
    const workload *subject = &state->subject;
    json_t *outputs = json_array();
    size_t failed = 0;
    for (size_t i = 0; i < subject->info->port_count; i++) {
        const aneb_port *port = subject->info->ports[i];
        if (port->role == ANEB_ROLE_INPUT)
            continue;
        json_t *output = compare_port(port, subject->surfaces[i],
                                      surface_of(&state->reference, port), tolerance);
        failed += !member_flag(output, "ok");
        json_array_append_new(outputs, output);
    }
    device_facts device = model_device(state->session.client, subject->model);
    if (line->json) {
        json_t *whole = model_json(subject->model, &device);
        json_object_update_new(whole, json_pack("{sb sf sO ss? sO}", "ok",
                                                failed == 0 && member_flag(state->drift, "ok"),
                                                "tolerance", tolerance, "outputs", outputs,
                                                "verdict", state->verdict, "fp32", state->drift));
        print_json(whole);
    } else {
        drift_print(state->drift);
        putchar('\n');
        if (state->lacks_ane && failed == 0)
            puts("There is no Neural Engine here, so none was verified.");
        else
            print_text(outputs, &device);
        if (state->verdict)
            printf("\nThe daemon had found these numbers wrong. That verdict is %s.\n",
                   state->verdict);
    }
    json_decref(outputs);
    if (!drift_judge(state->drift, error))
        return false;
    return failed == 0 ||
           FAIL(error, CODE_DEVICE,
                "%zu output%s had a NaN, or an error over %g%% of the peak; try real inputs with "
                "-i, and see `aneb check` for known traps",
                failed, plural(failed), 100 * tolerance);
}

static bool verify_model(verify_state *state, const command_line *line, error_info *error) {
    if (!model_session_open(&state->session, line, NULL, error) ||
        !inputs_open(&state->inputs, line, &state->session, INPUTS_OPTIONAL, error) ||
        !load_both(state, error))
        return false;
    workload_make_up_inputs(&state->subject);
    if (!inputs_read(&state->inputs, &state->subject, error) || !share_inputs(state, error))
        return false;
    state->drift = drift_measure(line, &state->subject,
                                 option_number(line, &tolerance_option, DEFAULT_TOLERANCE), error);
    int64_t start = clock_now();
    if (!state->drift || !library_ok(aneb_eval(state->subject.plan, NULL), error) ||
        !library_ok(aneb_eval(state->reference.plan, NULL), error))
        return false;
    if (state->was_found_wrong)
        await_verdict(state, clock_now() - start);
    return report(state, line, error);
}

static int verify(const command_line *line) {
    verify_state state = {0};
    error_info error;
    bool done = verify_model(&state, line, &error);
    json_decref(state.drift);
    workload_free(&state.subject);
    workload_free(&state.reference);
    inputs_close(&state.inputs);
    model_session_close(&state.session);
    return done ? EXIT_DONE : report_error(&error);
}

const command verify_command = {
    .name = "verify",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Compare a model on the ANE, on the CPU and in float32",
    .details = "Inputs that -i does not give are random, or zero for integers. Exits 1 on\n"
               "an error over the tolerance, a NaN, or an infinity that only one side has.\n"
               "If float16 spoils an output, the op to blame is named. That needs no ANE.\n"
               "The CPU's side is never optimized, so `--device cpu --optimize` checks that\n"
               "rewrite alone. A model that `auto` would leave to the CPU is tried on `ane`.\n"
               "If the daemon had found its numbers wrong, that is confirmed or cleared.\n",
    .options = {&input_option, &resize_option, &tolerance_option, MODEL_OPTIONS},
    .run = verify,
};
