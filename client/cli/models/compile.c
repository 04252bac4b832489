/* aneb compile: puts a model in the cache, ready for a device. */

#include "client/cli/models/model.h"
#include "client/cli/models/parts.h"
#include "client/cli/support/element.h"
#include "client/cli/support/table.h"
#include "proto/system/clock.h"

static void print_text(const aneb_model_info *info, const device_facts *device, double seconds) {
    printf("%s\n", escape(info->program_id).text);
    printf("%s '%s' on %s in %s\n\n", info->cached ? "Loaded cached" : "Compiled",
           escape(info->function).text, escape(device->label).text, format_seconds(seconds).text);
    static const table_column columns[] = {
        {.heading = "PORT"}, {.heading = "ROLE"}, {.heading = "DTYPE"}, {.heading = "SHAPE"}, {0}};
    table rows = {.columns = columns};
    for (size_t i = 0; i < info->port_count; i++) {
        const aneb_port *port = info->ports[i];
        char shape[TENSOR_TEXT_SIZE];
        table_add(&rows, "%s", port->name);
        table_add(&rows, "%s", port_role_name(port));
        table_add(&rows, "%s", dtype_name((tensor_dtype)port->dtype));
        table_add(&rows, "%s%s", shape_describe(port->rank, port->shape, shape),
                  port->flexible ? ", flexible" : "");
    }
    table_print(&rows);
    if (info->device == ANEB_DEVICE_ANE) {
        putchar('\n');
        parts_print(info);
    }
}

static void print_report(const aneb_model *model, const device_facts *device, double seconds) {
    const aneb_model_info *info = aneb_model_get_info(model);
    json_t *ports = json_array();
    for (size_t i = 0; i < info->port_count; i++) {
        json_t *port = port_json(info->ports[i]);
        json_object_set_new(port, "flexible", json_boolean(info->ports[i]->flexible));
        json_array_append_new(ports, port);
    }
    json_t *report = model_json(model, device);
    json_object_set_new(report, "seconds", json_real(seconds));
    json_object_set_new(report, "ports", ports);
    parts_add_json(report, info);
    print_json(report);
}

static bool compile_model(model_session *session, bool json, error_info *error) {
    int64_t start = clock_now();
    session->options.flags |= ANEB_LOAD_WAIT_FOR_SPLIT;
    aneb_model *model = NULL;
    if (!model_load(session, &model, error))
        return false;
    double seconds = (double)(clock_now() - start) / SECOND;
    model_warn(session->client, model);
    device_facts device = model_device(session->client, model);
    if (json)
        print_report(model, &device, seconds);
    else
        print_text(aneb_model_get_info(model), &device, seconds);
    aneb_model_free(model);
    return true;
}

static int compile(const command_line *line) {
    model_session session;
    error_info error;
    bool done = model_session_open(&session, line, NULL, &error) &&
                compile_model(&session, line->json, &error);
    model_session_close(&session);
    return done ? EXIT_DONE : report_error(&error);
}

const command compile_command = {
    .name = "compile",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Compile a model into the cache, and print its id, ports and parts",
    .details = "The id, which is the first line, can stand for MODEL from then on. After Ctrl-C,\n"
               "a compile that has begun still ends up in the cache.\n",
    .options = {MODEL_OPTIONS},
    .run = compile,
};
