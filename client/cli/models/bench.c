/* aneb bench: a model's rate and round trips, through the broker. */

#include "client/cli/models/measure.h"
#include "client/cli/models/model.h"
#include "client/cli/models/workload.h"
#include "client/cli/support/interrupt.h"
#include "client/cli/support/scheduling.h"
#include "client/cli/support/terminal.h"
#include "proto/lane_layout.h"

#define DEFAULT_SECONDS 3.0

static const command_option seconds_option = {.name = "seconds",
                                              .value = "S",
                                              .help = "How long to evaluate (default: 3)",
                                              .least = 0.001,
                                              .most = 1e7};
static const command_option transport_option = {
    .name = "transport", .value = "lane|socket", .help = "How evals travel (default: lane)"};
static const command_option depth_option = {.name = "depth",
                                            .value = "N",
                                            .help = "Evals in flight (default: 1)",
                                            .least = 1,
                                            .most = LANE_DEPTH,
                                            .whole = true};
static const command_option app_option = {
    .name = "app", .value = "NAME", .help = "The app that is charged (default: aneb)"};

typedef struct {
    workload work;
    device_facts device;
    uint32_t depth;
    measurement figures;
} bench_result;

static const char *transport_name(const bench_result *result) {
    return aneb_plan_get_info(result->work.plan)->transport == ANEB_TRANSPORT_LANE ? "lane"
                                                                                   : "socket";
}

static void print_text(const bench_result *result) {
    const measurement *figures = &result->figures;
    double evals = (double)figures->evals;
    printf("Device      %s\n", escape(result->device.label).text);
    printf("Transport   %s, %u in flight\n", transport_name(result), result->depth);
    printf("Evals       %.0f in %s: %.*f a second\n", evals, format_seconds(figures->seconds).text,
           evals < 100 * figures->seconds ? 2 : 0, evals / figures->seconds);
    printf("Round trip  p50 %s, p99 %s, max %s\n", format_seconds(figures->p50_us / 1e6).text,
           format_seconds(figures->p99_us / 1e6).text, format_seconds(figures->max_us / 1e6).text);
    printf("Mean eval   %s running, %s queued\n",
           format_seconds(figures->device_seconds / evals).text,
           format_seconds(figures->queue_seconds / evals).text);
    printf("Device time %s, %.0f%% of the run\n", format_seconds(figures->device_seconds).text,
           100 * figures->device_seconds / figures->seconds);
}

static void print_report(const bench_result *result) {
    const measurement *figures = &result->figures;
    json_t *report = model_json(result->work.model, &result->device);
    json_object_update_new(
        report,
        json_pack("{ss si sI sI sf sf sf sf sf sf sf}", "transport", transport_name(result),
                  "depth", (int)result->depth, "evals", (json_int_t)figures->evals, "lost",
                  (json_int_t)figures->lost, "seconds", figures->seconds, "evals_per_second",
                  (double)figures->evals / figures->seconds, "p50_us", figures->p50_us, "p99_us",
                  figures->p99_us, "max_us", figures->max_us, "device_seconds",
                  figures->device_seconds, "queue_seconds", figures->queue_seconds));
    print_json(report);
}

static bool bench_model(model_session *session, const command_line *line, bench_result *result,
                        error_info *error) {
    workload *work = &result->work;
    if (!model_load(session, &work->model, error) ||
        !workload_bind(work, session->client, WORKLOAD_FOR_SPEED, error))
        return false;
    model_warn(session->client, work->model);
    result->device = model_device(session->client, work->model);
    workload_make_up_inputs(work);
    interrupt_catch();
    if (!measure(session->client, work->plan, result->depth,
                 option_number(line, &seconds_option, DEFAULT_SECONDS), &result->figures, error))
        return false;
    if (result->figures.lost) {
        print_notice(STYLE_WARNING, "warning", "the worker died; lost evals: %.0f",
                     (double)result->figures.lost);
    }
    if (line->json)
        print_report(result);
    else
        print_text(result);
    return true;
}

static int bench(const command_line *line) {
    aneb_connect_options connection = {
        .size = sizeof connection,
        .app = option_text(line, &app_option),
        .priority = (aneb_priority)option_choice(line, &priority_option),
        .weight = (uint32_t)option_number(line, &weight_option, 0),
        .transport = (aneb_transport)option_choice(line, &transport_option),
    };
    bench_result result = {.depth = (uint32_t)option_number(line, &depth_option, 1)};
    model_session session;
    error_info error;
    bool done = model_session_open(&session, line, &connection, &error) &&
                bench_model(&session, line, &result, &error);
    workload_free(&result.work);
    model_session_close(&session);
    return done ? EXIT_DONE : report_error(&error);
}

const command bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Evaluate a model over and over, and report its rate and latency",
    .details = "Float inputs are random and integer inputs are zero. Percentiles are round trips\n"
               "as the client sees them. Ctrl-C ends it early, with the figures so far.\n",
    .options = {&seconds_option, &transport_option, &depth_option, &app_option, &priority_option,
                &weight_option, MODEL_OPTIONS},
    .run = bench,
};
