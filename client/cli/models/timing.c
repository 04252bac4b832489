/* Parts are timed where they run, by the daemon's trace. The cpu engine fuses ops, so each of those
 * is timed alone, by the importer. */
#include "client/cli/models/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/models/inspect_child.h"
#include "client/cli/models/model.h"
#include "client/cli/models/workload.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/table.h"
#include "proto/system/clock.h"

#define APP_NAME "aneb-inspect"
#define PATIENCE SECOND

enum {
    TIMED_EVALS = 5,
    POLL_MICROSECONDS = 1000
};

/* One eval's events, as they are shared out among its parts. */
typedef struct {
    const aneb_model_info *info;
    size_t reached; /* How many parts have begun. */
    double *seconds;
} part_times;

/* A part on the ANE is one event, and one on the CPU is one for each of its turns. */
static void add_event(part_times *times, const Aneb__TraceEvent *event) {
    if (event->kind != ANEB__TRACE_KIND__TRACE_KIND_EVAL || strcmp(event->app, APP_NAME) != 0)
        return;
    bool goes_on = times->reached > 0 && event->device == ANEB__DEVICE__DEVICE_CPU &&
                   times->info->parts[times->reached - 1]->device == ANEB_DEVICE_CPU;
    if (!goes_on && times->reached < times->info->part_count)
        times->seconds[times->reached++] = 0;
    times->seconds[times->reached - 1] += (double)event->duration_ns / SECOND;
}

static bool collect(aneb_client *observer, part_times *times, error_info *error) {
    Aneb__Reply *reply = observer_trace(observer, error);
    if (!reply)
        return false;
    for (size_t i = 0; i < reply->trace_events->n_events; i++)
        add_event(times, reply->trace_events->events[i]);
    aneb__reply__free_unpacked(reply, NULL);
    return true;
}

static bool time_one_eval(aneb_client *observer, const workload *work, part_times *times,
                          error_info *error) {
    aneb_completion completion;
    if (!collect(observer, times, error) || !library_ok(aneb_eval(work->plan, &completion), error))
        return false;
    times->reached = 0;
    if (work->info->part_count == 1) {
        times->seconds[0] = (double)completion.run_ns / SECOND;
        return true;
    }
    for (int64_t limit = clock_now() + PATIENCE; clock_now() < limit; usleep(POLL_MICROSECONDS)) {
        if (!collect(observer, times, error))
            return false;
        if (times->reached == work->info->part_count)
            return true;
    }
    return FAIL(error, CODE_BUSY, "the daemon's trace missed some parts; try when it is less busy");
}

static bool time_parts(const workload *work, json_t *parts, error_info *error) {
    size_t count = work->info->part_count;
    part_times times = {work->info, .seconds = allocate_array(count, sizeof(double))};
    double *least = allocate_array(count, sizeof *least);
    aneb_client *observer = NULL;
    bool done = observer_open(false, &observer, error);
    for (int eval = 0; done && eval < TIMED_EVALS; eval++) {
        done = time_one_eval(observer, work, &times, error);
        for (size_t i = 0; i < count; i++)
            least[i] = eval ? fmin(least[i], times.seconds[i]) : times.seconds[i];
    }
    for (size_t i = 0; i < count; i++)
        json_array_append_new(parts, json_pack("{ss sf}", "device",
                                               device_name(work->info->parts[i]->device), "seconds",
                                               least[i]));
    aneb_disconnect(observer);
    free(times.seconds);
    free(least);
    return done;
}

static bool time_operations(const command_line *line, const workload *work, json_t *timing,
                            error_info *error) {
    bool has_cpu_part = false;
    for (size_t i = 0; i < work->info->part_count; i++)
        has_cpu_part |= work->info->parts[i]->device == ANEB_DEVICE_CPU;
    if (!has_cpu_part)
        return true;
    char *target = work->info->device == ANEB_DEVICE_ANE ? importer_own_target() : NULL;
    json_t *report;
    bool done =
        importer_probe(line, work->info, "time", (const char *[]){target, NULL}, &report, error);
    free(target);
    if (done) {
        json_object_set(timing, "cpu_ops", json_object_get(report, "cpu_ops"));
        json_decref(report);
    }
    return done;
}

json_t *timing_measure(const command_line *line, error_info *error) {
    model_session session;
    workload work = {0};
    json_t *timing = NULL;
    aneb_connect_options connection = {.size = sizeof connection, .app = APP_NAME};
    if (model_session_open(&session, line, &connection, error) &&
        model_load(&session, &work.model, error) &&
        workload_bind(&work, session.client, WORKLOAD_FOR_SPEED, error)) {
        workload_make_up_inputs(&work);
        device_facts device = model_device(session.client, work.model);
        timing = json_pack("{ss sb s[] s[]}", "device", device.name, "standin", device.standin,
                           "parts", "cpu_ops");
    }
    if (timing && (!time_parts(&work, json_object_get(timing, "parts"), error) ||
                   !time_operations(line, &work, timing, error))) {
        json_decref(timing);
        timing = NULL;
    }
    workload_free(&work);
    model_session_close(&session);
    return timing;
}

static void print_parts(const json_t *timing) {
    static const table_column columns[] = {
        {"PART", .right = true}, {.heading = "DEVICE"}, {"TIME", .right = true}, {0}};
    const json_t *parts = json_object_get(timing, "parts");
    table rows = {.columns = columns};
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        const char *device = member_text(part, "device");
        bool is_standin = member_flag(timing, "standin") && strcmp(device, "ane") == 0;
        table_add(&rows, "%zu", i + 1);
        table_add(&rows, "%s%s", device, is_standin ? " (" STANDIN_LABEL ")" : "");
        table_add(&rows, "%s", format_seconds(member_number(part, "seconds")).text);
    }
    table_print(&rows);
}

static void print_operations(const json_t *operations) {
    static const table_column columns[] = {{"TIME", .right = true},
                                           {"LINE", .right = true},
                                           {.heading = "CPU OP"},
                                           {"RESULT", .elastic = true},
                                           {0}};
    table rows = {.columns = columns};
    for (size_t i = 0; i < json_array_size(operations); i++) {
        const json_t *operation = json_array_get(operations, i);
        table_add(&rows, "%s", format_seconds(member_number(operation, "seconds")).text);
        if (member_number(operation, "line") > 0)
            table_add(&rows, "%.0f", member_number(operation, "line"));
        else
            table_add(&rows, "-");
        table_add(&rows, "%s", member_text(operation, "op"));
        table_add(&rows, "%s", member_text(operation, "variable"));
    }
    table_print(&rows);
}

void timing_print(const json_t *timing) {
    putchar('\n');
    print_parts(timing);
    const json_t *operations = json_object_get(timing, "cpu_ops");
    if (json_array_size(operations) == 0)
        return;
    puts("\nEach op is timed alone, with copies in and out, so they add up to more than a part.\n");
    print_operations(operations);
}
