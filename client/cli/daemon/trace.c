/* aneb trace: records what the devices do for a while. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/daemon/trace_file.h"
#include "client/cli/support/command.h"
#include "client/cli/support/interrupt.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"
#include "proto/system/clock.h"

#define DEFAULT_PATH "aneb-trace.json"
#define DEFAULT_SECONDS 5.0
#define COLLECT_INTERVAL (50 * MILLISECOND)

static const command_option seconds_option = {.name = "seconds",
                                              .value = "S",
                                              .help = "How long to record (default: 5)",
                                              .least = 0.001,
                                              .most = 86400};
static const command_option output_option = {
    .name = "output", .letter = 'o', .value = "FILE", .help = "Default: " DEFAULT_PATH};

typedef struct {
    const char *path;
    double seconds;
    trace_file trace;
    uint64_t dropped;
} recording;

/* The ANE's worker may first start while recording, and only then is it known what it is. */
static void identify_ane(aneb_client *client, trace_file *trace) {
    error_info ignored;
    json_t *status = observer_status(client, &ignored);
    trace->standin = member_flag(member_named(status, "devices", "ane"), "standin");
    json_decref(status);
}

static void keep_events(aneb_client *client, recording *record, Aneb__Reply *reply,
                        bool *knows_ane) {
    const Aneb__TraceEvents *batch = reply->trace_events;
    for (size_t i = 0; i < batch->n_events; i++) {
        if (!*knows_ane && batch->events[i]->device == ANEB__DEVICE__DEVICE_ANE) {
            identify_ane(client, &record->trace);
            *knows_ane = true;
        }
        trace_file_add(&record->trace, batch->events[i]);
    }
    record->dropped += batch->dropped;
    aneb__reply__free_unpacked(reply, NULL);
}

/* Goes on from the first reply. The last request comes after the time is up, so none is missed. */
static bool follow(aneb_client *client, recording *record, Aneb__Reply *reply, error_info *error) {
    int64_t asked = clock_now();
    int64_t end = asked + (int64_t)(record->seconds * SECOND);
    bool knows_ane = false;
    for (bool is_last = false; reply; reply = observer_trace(client, error)) {
        keep_events(client, record, reply, &knows_ane);
        if (is_last || ferror(record->trace.file))
            return true;
        int64_t next = asked + COLLECT_INTERVAL < end ? asked + COLLECT_INTERVAL : end;
        int64_t pause = next - clock_now();
        if (pause > 0)
            usleep((useconds_t)(pause / MICROSECOND) + 1);
        asked = clock_now();
        is_last = asked >= end || interrupted();
    }
    return false;
}

static bool fail_to_write(const recording *record, error_info *error) {
    return FAIL(error, CODE_IO, "cannot write %s: %s", record->path, strerror(errno));
}

/* If the daemon goes meanwhile, the file is still whole, with the events until then. */
static bool record_trace(aneb_client *client, recording *record, error_info *error) {
    Aneb__Reply *first = observer_trace(client, error);
    if (!first)
        return false;
    FILE *file = fopen(record->path, "w");
    if (!file) {
        aneb__reply__free_unpacked(first, NULL);
        return fail_to_write(record, error);
    }
    if (terminal_is_live(stderr))
        fprintf(stderr, "Recording for %g s. Ctrl-C ends it early.\n", record->seconds);
    trace_file_begin(&record->trace, file);
    bool done = follow(client, record, first, error);
    trace_file_end(&record->trace, record->dropped);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed ? done : fail_to_write(record, error);
}

static int trace(const command_line *line) {
    const char *path = option_text(line, &output_option);
    recording record = {.path = path ? path : DEFAULT_PATH,
                        .seconds = option_number(line, &seconds_option, DEFAULT_SECONDS)};
    aneb_client *client = NULL;
    error_info error;
    interrupt_catch();
    bool done = observer_open(false, &client, &error) && record_trace(client, &record, &error);
    aneb_disconnect(client);
    if (!done)
        return report_error(&error);
    if (record.dropped) {
        print_notice(STYLE_WARNING, "warning", "%" PRIu64 " events came too fast to be recorded",
                     record.dropped);
    }
    if (line->json) {
        print_json(json_pack("{so sI sI}", "file", json_text(record.path), "events",
                             (json_int_t)record.trace.events, "dropped",
                             (json_int_t)record.dropped));
    } else {
        printf("Wrote %" PRIu64 " event%s to %s. Open it at https://ui.perfetto.dev.\n",
               record.trace.events, plural((double)record.trace.events), escape(record.path).text);
    }
    return EXIT_DONE;
}

const command trace_command = {
    .name = "trace",
    .summary = "Record each app's queueing, loads, compiles and evals, for Perfetto",
    .details = "Never starts a daemon. Ctrl-C ends the recording early, and keeps it.\n",
    .options = {&seconds_option, &output_option},
    .run = trace,
};
