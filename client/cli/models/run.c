/* aneb run: one eval, from files to files or a summary. */

#include <math.h>
#include <string.h>

#include "client/cli/arrays/output_folder.h"
#include "client/cli/models/inputs.h"
#include "client/cli/models/parts.h"
#include "client/cli/support/element.h"
#include "client/cli/support/interface.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"
#include "proto/system/clock.h"

enum {
    VALUES_SHOWN = 10
};

static const command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "DIR",
    .help = "Save each output as DIR/NAME.npy, and images as PNG"};

typedef struct {
    model_session session;
    input_list inputs;
    output_folder folder;
    workload work;
    json_t *interface; /* The loaded model's, or NULL. */
    json_t *results;   /* NULL without --json. */
} run_state;

static void print_summary(const aneb_port *port, const void *data) {
    tensor_layout layout = port_layout(port);
    size_t count = port_element_count(port);
    int digits = dtype_kind(layout.dtype) == 'f' ? 5 : 15;
    char text[TENSOR_TEXT_SIZE];
    printf("%s%s%s: %s%s\n ", style(stdout, STYLE_HEADING), escape(port->name).text,
           style(stdout, STYLE_PLAIN), tensor_describe(&layout, text),
           port->role == ANEB_ROLE_STATE ? ", state" : "");
    for (size_t place = 0; place < count && place < VALUES_SHOWN; place++)
        printf(" %.*g", digits, element_get(layout.dtype, data, place));
    puts(count > VALUES_SHOWN ? " ..." : "");
    element_summary summary = elements_summarise(layout.dtype, data, count);
    if (count > 1 && !isnan(summary.mean)) {
        printf("  min %.*g, mean %.5g, max %.*g at index %zu\n", digits, summary.least,
               summary.mean, digits, summary.most, summary.place_of_most);
    }
    if (summary.nans || summary.infinities) {
        printf("  %s%zu NaN, %zu infinite%s\n", style(stdout, STYLE_WARNING), summary.nans,
               summary.infinities, style(stdout, STYLE_PLAIN));
    }
}

static json_t *result_json(const aneb_port *port, const void *data, const char *path) {
    element_summary summary =
        elements_summarise((tensor_dtype)port->dtype, data, port_element_count(port));
    json_t *place = isnan(summary.most) ? json_null() : json_integer(summary.place_of_most);
    json_t *result = port_json(port);
    json_object_update_new(
        result,
        json_pack("{so so so so sI sI so}", "min", json_figure(summary.least), "mean",
                  json_figure(summary.mean), "max", json_figure(summary.most), "argmax", place,
                  "nans", (json_int_t)summary.nans, "infinities", (json_int_t)summary.infinities,
                  "file", *path ? json_text(path) : json_null()));
    return result;
}

static bool deliver_port(run_state *state, const aneb_port *port, const void *data,
                         error_info *error) {
    char path[PATH_MAX] = "";
    tensor_layout layout = port_layout(port);
    if (state->folder.path &&
        !output_folder_save(&state->folder, port->name, &layout, data, path, error))
        return false;
    if (state->results)
        json_array_append_new(state->results, result_json(port, data, path));
    else if (!state->folder.path)
        print_summary(port, data);
    return true;
}

/* The last of the results, if they are kept, is the port's. */
static void add_to_result(const run_state *state, const char *key, json_t *value) {
    json_t *result = json_array_get(state->results, json_array_size(state->results) - 1);
    json_object_set_new(result, key, value);
}

static bool deliver_picture(run_state *state, const aneb_port *port, const void *data,
                            error_info *error) {
    tensor_layout layout = port_layout(port);
    const char *color = interface_color(state->interface, "outputs", port->name);
    if (!state->folder.path || !color || !layout_holds_picture(&layout))
        return true;
    char path[PATH_MAX];
    picture image = picture_from_tensor(color, &layout, data);
    bool is_saved = output_folder_save_picture(&state->folder, port->name, &image, path, error);
    picture_free(&image);
    add_to_result(state, "picture", json_text(path));
    return is_saved;
}

static void deliver_labels(const run_state *state, const aneb_port *port, const void *data) {
    json_t *top = interface_top_labels(state->interface, port->name, (tensor_dtype)port->dtype,
                                       data, port_element_count(port));
    if (!state->results)
        interface_print_top_labels(top);
    add_to_result(state, "labels", top);
}

static bool is_shape_port(const aneb_model_info *info, const char *name) {
    for (size_t i = 0; i < info->port_count; i++) {
        if (info->ports[i]->shape_port && strcmp(info->ports[i]->shape_port, name) == 0)
            return true;
    }
    return false;
}

/* The port as the eval left it. If its shape varies, the true one is put in `shape`. */
static aneb_port settled_port(const workload *work, size_t index, uint64_t shape[TENSOR_MAX_RANK]) {
    aneb_port port = *work->info->ports[index];
    for (size_t i = 0; port.shape_port && i < work->info->port_count; i++) {
        if (strcmp(work->info->ports[i]->name, port.shape_port) != 0)
            continue;
        const int32_t *sizes = aneb_surface_lock(work->surfaces[i], ANEB_ACCESS_READ);
        port.shape = shape;
        port.bytes = aneb_dtype_size(port.dtype);
        for (size_t axis = 0; axis < port.rank; axis++) {
            shape[axis] = (uint64_t)sizes[axis];
            port.bytes *= shape[axis];
        }
        aneb_surface_unlock(work->surfaces[i], ANEB_ACCESS_READ);
    }
    return port;
}

static bool deliver(run_state *state, error_info *error) {
    const workload *work = &state->work;
    bool done = true;
    for (size_t i = 0; done && i < work->info->port_count; i++) {
        uint64_t shape[TENSOR_MAX_RANK];
        aneb_port port = settled_port(work, i, shape);
        if (port.role == ANEB_ROLE_INPUT || is_shape_port(work->info, port.name))
            continue;
        const void *data = aneb_surface_lock(work->surfaces[i], ANEB_ACCESS_READ);
        done =
            deliver_port(state, &port, data, error) && deliver_picture(state, &port, data, error);
        if (done)
            deliver_labels(state, &port, data);
        aneb_surface_unlock(work->surfaces[i], ANEB_ACCESS_READ);
    }
    return done;
}

static void print_report(const run_state *state, const aneb_completion *completion) {
    device_facts device = model_device(state->session.client, state->work.model);
    json_t *report = model_json(state->work.model, &device);
    json_object_set_new(report, "device_seconds", json_real((double)completion->run_ns / SECOND));
    json_object_set(report, "outputs", state->results);
    print_json(report);
}

static bool run_model(run_state *state, const command_line *line, error_info *error) {
    model_session *session = &state->session;
    const char *folder = option_text(line, &output_option);
    if (!model_session_open(session, line, NULL, error) ||
        !inputs_open(&state->inputs, line, session, INPUTS_REQUIRED, error) ||
        !model_load(session, &state->work.model, error))
        return false;
    model_warn(session->client, state->work.model);
    parts_mention(aneb_model_get_info(state->work.model));
    const char *interface = aneb_model_get_info(state->work.model)->interface_json;
    state->interface = interface ? json_loads(interface, 0, NULL) : NULL;
    aneb_completion completion;
    if (!workload_bind(&state->work, session->client, WORKLOAD_FOR_DATA, error) ||
        !inputs_read(&state->inputs, &state->work, error) ||
        (folder && !output_folder_open(&state->folder, folder, error)) ||
        !library_ok(aneb_eval(state->work.plan, &completion), error) || !deliver(state, error))
        return false;
    if (line->json)
        print_report(state, &completion);
    return true;
}

static int run(const command_line *line) {
    run_state state = {.results = line->json ? json_array() : NULL};
    error_info error;
    bool done = run_model(&state, line, &error);
    json_decref(state.results);
    json_decref(state.interface);
    workload_free(&state.work);
    output_folder_close(&state.folder);
    inputs_close(&state.inputs);
    model_session_close(&state.session);
    return done ? EXIT_DONE : report_error(&error);
}

const command run_command = {
    .name = "run",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Evaluate a model once, on .npy files or pictures",
    .details = "Inputs of any numeric dtype are converted, and flexible shapes are taken from\n"
               "them. A state starts at zero unless -i gives it, and is saved with the outputs.\n"
               "Without -o, prints a summary of each. An image input takes a PNG or a JPEG, an\n"
               "optional one may be left out, and a classifier's top labels are printed.\n"
               "Starts a daemon if none answers.\n",
    .options = {&input_option, &resize_option, &output_option, &keep_option, MODEL_OPTIONS},
    .run = run,
};
