#include "daemon/broker/report/trace.h"

#include <stdlib.h>

#include "daemon/broker/workers/device.h"
#include "daemon/os/memory.h"

static const session *recorder;
static int64_t dropped_before[DEVICE_COUNT];

static void set_recorder(const session *client) {
    recorder = client;
    for (size_t i = 0; i < DEVICE_COUNT; i++) {
        board *notices = devices[i].board;
        dropped_before[i] = board_get(&notices->events_dropped);
        board_set(&notices->events_read, board_get(&notices->events_written));
        board_set(&notices->is_tracing, client != NULL);
    }
}

static void stop_recording(void *client) {
    (void)client;
    set_recorder(NULL);
}

static void describe_event(const device *unit, board_event *event, Aneb__TraceEvent *out) {
    app *owner = app_at(event->app);
    aneb__trace_event__init(out);
    out->kind = (Aneb__TraceKind)event->kind;
    out->device = event->is_cpu_part ? ANEB__DEVICE__DEVICE_CPU : unit->wire;
    out->app = owner ? owner->name : "";
    event->name[sizeof event->name - 1] = '\0';
    out->program = event->name;
    out->start_ns = (uint64_t)event->start;
    out->duration_ns = (uint64_t)event->duration;
    out->code = (Aneb__Code)event->code;
}

/* The reply points into the rings, so they are released only once it is queued. */
static void reply_with_events(call *asked) {
    int64_t written[DEVICE_COUNT];
    uint64_t counts[DEVICE_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < DEVICE_COUNT; i++) {
        written[i] = board_get(&devices[i].board->events_written);
        /* A worker can scribble on its board. */
        uint64_t unread =
            (uint64_t)written[i] - (uint64_t)board_get(&devices[i].board->events_read);
        counts[i] = unread <= BOARD_TRACE_EVENTS ? unread : 0;
        count += counts[i];
    }
    Aneb__TraceEvent *described = allocate_array(count, sizeof *described);
    Aneb__TraceEvents events = ANEB__TRACE_EVENTS__INIT;
    events.events = allocate_array(count, sizeof *events.events);
    for (size_t i = 0; i < DEVICE_COUNT; i++) {
        board *notices = devices[i].board;
        for (uint64_t at = (uint64_t)written[i] - counts[i]; at != (uint64_t)written[i];
             at++, events.n_events++) {
            describe_event(&devices[i], &notices->events[at % BOARD_TRACE_EVENTS],
                           &described[events.n_events]);
            events.events[events.n_events] = &described[events.n_events];
        }
        int64_t dropped = board_get(&notices->events_dropped);
        events.dropped += (uint64_t)(dropped - dropped_before[i]);
        dropped_before[i] = dropped;
    }
    call_reply(asked, REPLY(TRACE_EVENTS, trace_events, &events));
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        board_set(&devices[i].board->events_read, written[i]);
    free(events.events);
    free(described);
}

bool handle_trace(call *asked, error_info *error) {
    if (recorder && recorder != asked->session)
        return FAIL(error, CODE_BUSY, "process %d is recording a trace already; wait for it to end",
                    (int)recorder->pid);
    if (!recorder) {
        set_recorder(asked->session);
        session_attach(asked->session, stop_recording, asked->session);
    }
    reply_with_events(asked);
    return true;
}
