#include "daemon/worker/state/report.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/worker/state/interface.h"
#include "proto/frame.h"
#include "proto/port.h"

#define FAILURE_REPORT_GAP (20 * MILLISECOND)

enum {
    SIGNAL_STACK_BYTES = 1 << 17
};

static const int fatal_signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
static struct sigaction earlier_actions[NSIG];
static _Thread_local int own_post_plus_one;

void report_send(Aneb__Report *report) {
    static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
    frame_writer writer = {0};
    error_info error;
    if (!frame_queue(&writer, &report->base, NULL, 0, &error))
        _exit(EXIT_FAILURE);
    pthread_mutex_lock(&sending);
    frame_result result;
    while ((result = frame_flush(&writer, WORKER_CONTROL_DESCRIPTOR, &error)) == FRAME_AGAIN)
        poll(&(struct pollfd){.fd = WORKER_CONTROL_DESCRIPTOR, .events = POLLOUT}, 1, -1);
    pthread_mutex_unlock(&sending);
    if (result == FRAME_FAILED)
        _exit(EXIT_SUCCESS);
}

void report_done(uint64_t id) {
    Aneb__Empty done = ANEB__EMPTY__INIT;
    Aneb__Report report = ANEB__REPORT__INIT;
    report.id = id;
    report.body_case = ANEB__REPORT__BODY_DONE;
    report.done = &done;
    report_send(&report);
}

void report_error(uint64_t id, const error_info *error) {
    Aneb__Error message = error_to_wire(error);
    Aneb__Report report = ANEB__REPORT__INIT;
    report.id = id;
    report.body_case = ANEB__REPORT__BODY_ERROR;
    report.error = &message;
    report_send(&report);
}

void report_lane_fault(uint32_t session, const error_info *error) {
    Aneb__Error message = error_to_wire(error);
    Aneb__LaneFault fault = ANEB__LANE_FAULT__INIT;
    fault.session = session;
    fault.error = &message;
    Aneb__Report report = ANEB__REPORT__INIT;
    report.body_case = ANEB__REPORT__BODY_LANE_FAULT;
    report.lane_fault = &fault;
    report_send(&report);
}

void report_eval_failure(uint32_t app, const error_info *error, int64_t now) {
    static int64_t quiet_until;
    if (now < quiet_until)
        return;
    quiet_until = now + FAILURE_REPORT_GAP;
    Aneb__Error message = error_to_wire(error);
    Aneb__EvalFailure failure = ANEB__EVAL_FAILURE__INIT;
    failure.app = app;
    failure.error = &message;
    Aneb__Report report = ANEB__REPORT__INIT;
    report.body_case = ANEB__REPORT__BODY_EVAL_FAILURE;
    report.eval_failure = &failure;
    report_send(&report);
}

/* A compiler that recurses too deep leaves the handler no stack of its thread's. */
static void prepare_signal_stack(void) {
    static char stacks[POST_COUNT][SIGNAL_STACK_BYTES]; /* There is a thread for each post. */
    static size_t taken;
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = stacks[taken++], .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

void report_enter(board_post post, const placement_label *subject, uint32_t app, int64_t now) {
    board_activity *activity = &worker.board->activities[post];
    if (own_post_plus_one == 0)
        prepare_signal_stack();
    own_post_plus_one = (int)post + 1;
    if (subject && subject->is_proven)
        board_set(&worker.board->proven[subject->id % BOARD_PROVEN], subject->id);
    board_set(&activity->placement, subject ? subject->id : 0);
    board_set(&activity->app, app);
    board_set(&activity->is_unproven, subject && !subject->is_proven);
    board_set(&activity->since, now);
}

void report_leave(board_post post) {
    board_set(&worker.board->activities[post].since, 0);
}

void report_event(Aneb__TraceKind kind, const placement_label *subject, uint32_t app, int64_t start,
                  int64_t end, error_code code) {
    report_track_event(kind, TRACK_DEVICE, subject, app, start, end, code);
}

void report_track_event(Aneb__TraceKind kind, work_track track, const placement_label *subject,
                        uint32_t app, int64_t start, int64_t end, error_code code) {
    board *notices = worker.board;
    if (!board_get(&notices->is_tracing))
        return;
    int64_t written = board_get(&notices->events_written);
    if (written - board_get(&notices->events_read) >= BOARD_TRACE_EVENTS) {
        board_add(&notices->events_dropped, 1);
        return;
    }
    board_event *event = &notices->events[written % BOARD_TRACE_EVENTS];
    *event = (board_event){
        .start = start,
        .duration = end - start,
        .app = app,
        .kind = (uint8_t)kind,
        .is_cpu_part = track == TRACK_CPU_PARTS,
        .code = (uint16_t)code,
    };
    memcpy(event->name, subject->name, sizeof event->name);
    board_set(&notices->events_written, written + 1);
}

static void on_fatal_signal(int number) {
    board_set(&worker.board->crashed_post, own_post_plus_one);
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

void report_crashes(void) {
    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < sizeof fatal_signals / sizeof *fatal_signals; i++)
        sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
}
