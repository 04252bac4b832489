#include "client/cli/daemon/trace_file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/cli/support/memory.h"
#include "client/cli/support/terminal.h"
#include "proto/system/clock.h"

static const char *const kind_names[] = {"eval", "queue", "load", "compile"};

enum {
    FIRST_TRACK = 1000000, /* Apart from the apps' numbers, which share their space. */
    DEVICES = 2,
    KINDS = sizeof kind_names / sizeof *kind_names,
    ROWS = 4 /* Slices on one track must not overlap, and two evals can be in flight. */
};

struct app_tracks {
    uint64_t busy_until[DEVICES][KINDS][ROWS]; /* 0 for a track that has no name yet. */
};

static void write_record(trace_file *trace, json_t *record) {
    fputs(trace->has_records ? ",\n" : "\n", trace->file);
    json_dumpf(require_memory(record), trace->file, JSON_COMPACT | JSON_STYLE);
    json_decref(record);
    trace->has_records = true;
}

static void write_name(trace_file *trace, const char *what, int pid, int tid, const char *name) {
    write_record(trace, json_pack("{ss ss si si s{so}}", "ph", "M", "name", what, "pid", pid, "tid",
                                  tid, "args", "name", json_text(name)));
}

static int app_number(trace_file *trace, const char *app) {
    int number = (int)json_integer_value(json_object_get(trace->apps, app));
    if (number)
        return number;
    number = (int)json_object_size(trace->apps) + 1;
    json_object_set_new_nocheck(trace->apps, app, json_integer(number));
    trace->tracks = require_memory(realloc(trace->tracks, number * sizeof *trace->tracks));
    trace->tracks[number - 1] = (struct app_tracks){0};
    write_name(trace, "process_name", number, 0, *app ? app : "anebd");
    return number;
}

/* The first of the event's tracks that is free when it starts. Ids are unique across apps. */
static int choose_track(trace_file *trace, int pid, const Aneb__TraceEvent *event,
                        const char *name) {
    int device = event->device == ANEB__DEVICE__DEVICE_CPU;
    uint64_t *busy_until = trace->tracks[pid - 1].busy_until[device][event->kind];
    int row = 0;
    while (row < ROWS - 1 && busy_until[row] > event->start_ns)
        row++;
    int tid = FIRST_TRACK + ((pid * DEVICES + device) * KINDS + (int)event->kind) * ROWS + row;
    if (!busy_until[row])
        write_name(trace, "thread_name", pid, tid, name);
    busy_until[row] = event->start_ns + event->duration_ns;
    return tid;
}

static json_t *microseconds(uint64_t nanoseconds) {
    return json_real((double)nanoseconds / MICROSECOND);
}

/* Any number of evals wait at once, so waits are pairs of asynchronous events. */
static void write_wait(trace_file *trace, json_t *record, const Aneb__TraceEvent *event,
                       const char *track) {
    json_object_update_new(record, json_pack("{ss ss si sI}", "ph", "b", "name", track, "tid", 0,
                                             "id", (json_int_t)trace->events));
    write_record(trace, json_incref(record));
    json_object_update_new(record, json_pack("{ss so}", "ph", "e", "ts",
                                             microseconds(event->start_ns + event->duration_ns)));
    json_object_del(record, "args");
    write_record(trace, record);
}

void trace_file_add(trace_file *trace, const Aneb__TraceEvent *event) {
    if ((size_t)event->kind >= KINDS)
        return;
    trace->events++;
    const char *ane = trace->standin ? "ane (stand-in)" : "ane";
    const char *device = event->device == ANEB__DEVICE__DEVICE_CPU ? "cpu" : ane;
    const char *kind = kind_names[event->kind];
    char track[32];
    snprintf(track, sizeof track, "%s %s", device, kind);
    int pid = app_number(trace, event->app);
    json_t *record = json_pack("{ss si so s{so so ss ss}}", "cat", kind, "pid", pid, "ts",
                               microseconds(event->start_ns), "args", "app", json_text(event->app),
                               "program", json_text(event->program), "device", device, "status",
                               error_code_name((error_code)event->code));
    if (event->kind == ANEB__TRACE_KIND__TRACE_KIND_QUEUE) {
        write_wait(trace, record, event, track);
        return;
    }
    int tid = choose_track(trace, pid, event, track);
    json_object_update_new(record, json_pack("{ss so si so}", "ph", "X", "name",
                                             json_text(*event->program ? event->program : kind),
                                             "tid", tid, "dur", microseconds(event->duration_ns)));
    write_record(trace, record);
}

void trace_file_begin(trace_file *trace, FILE *file) {
    *trace = (trace_file){.file = file, .apps = require_memory(json_object())};
    fputs("{\"traceEvents\":[", file);
}

void trace_file_end(trace_file *trace, uint64_t dropped) {
    fprintf(trace->file, "\n],\"otherData\":{\"dropped\":%" PRIu64 "}}\n", dropped);
    json_decref(trace->apps);
    free(trace->tracks);
}
