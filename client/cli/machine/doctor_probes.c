#include "client/cli/machine/doctor_probes.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/cli/machine/doctor_checks.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"
#include "proto/system/clock.h"

/* A failed compile can restart the service that all apps compile with, and a burst stalls it. */
#define APPLES_PAUSE_SECONDS 15

enum {
    /* So many in a row say that the machine is unwell, and nothing about the ops. */
    MOST_UNANSWERED = 4
};

typedef struct {
    const probe_settings *settings;
    json_t *report;
    size_t next;       /* The first probe without a verdict. */
    bool is_retrying;  /* That probe has had no answer once. */
    size_t unanswered; /* Probes in a row that got none at their second try either. */
} survey;

static json_t *probes_of(const survey *state) {
    return json_object_get(state->report, "probes");
}

static double pause_seconds(const survey *state) {
    if (state->settings->pause >= 0)
        return state->settings->pause;
    return member_flag(state->report, "standin") ? 0 : APPLES_PAUSE_SECONDS;
}

static bool run_worker(const survey *state, json_t *lines, error_info *error) {
    const probe_settings *settings = state->settings;
    char first[sizeof "18446744073709551615"];
    snprintf(first, sizeof first, "%zu", state->next);
    const char *fixed[] = {"ops", settings->in_memory ? "in-memory" : "engine", settings->folder,
                           first, pause_seconds(state) > 0 ? "paced" : "unpaced"};
    size_t fixed_count = sizeof fixed / sizeof *fixed;
    const char **operands = allocate_array(fixed_count + settings->op_count + 1, sizeof *operands);
    memcpy(operands, fixed, sizeof fixed);
    for (size_t i = 0; i < settings->op_count; i++)
        operands[fixed_count + i] = settings->ops[i];
    bool has_ended = report_run(operands, (int64_t)(settings->timeout * SECOND), lines, error);
    free(operands);
    return has_ended;
}

static void settle(survey *state, const char *verdict, const char *note) {
    json_t *probe = json_array_get(probes_of(state), state->next++);
    json_object_set_new(probe, "verdict", json_string(verdict));
    json_object_set_new(probe, "note", json_text(note));
    state->is_retrying = false;
}

/* It may be another app's doing, or the time that earlier probes took. So it gets a second try, as
 * the first of a new process. */
static void take_no_answer(survey *state, const char *verdict, const char *note) {
    if (!state->is_retrying) {
        state->is_retrying = true;
        return;
    }
    settle(state, verdict, note);
    state->unanswered++;
}

static void take_result(survey *state, const json_t *line) {
    const char *verdict = member_text(line, "verdict");
    if (strcmp(verdict, PROBE_UNKNOWN) == 0) {
        take_no_answer(state, verdict, member_text(line, "note"));
    } else if (*verdict) {
        settle(state, verdict, member_text(line, "note"));
        state->unanswered = 0;
    }
}

/* The worker's first line says that it has opened the engine, or why it has not. */
static bool take_lines(survey *state, const json_t *lines, bool has_ended, error_info *error) {
    json_t *opening = json_array_get(lines, 0);
    if (!json_object_get(opening, "probes"))
        return has_ended && FAIL(error, CODE_UNAVAILABLE, "%s", member_text(opening, "detail"));
    if (!state->report)
        state->report = json_incref(opening);
    for (size_t i = 1; i < json_array_size(lines); i++)
        take_result(state, json_array_get(lines, i));
    if (!has_ended && state->next < json_array_size(probes_of(state)))
        take_no_answer(state, "no", error->code == CODE_TIMEOUT ? "it hangs" : "it crashes");
    return state->unanswered < MOST_UNANSWERED ||
           FAIL(error, CODE_DEVICE,
                "%d probes in a row got no answer (%s); quit apps that are compiling models, or "
                "restart the Mac",
                MOST_UNANSWERED,
                member_text(json_array_get(probes_of(state), state->next - 1), "note"));
}

static void rest(const survey *state) {
    double seconds = pause_seconds(state);
    bool is_shown = seconds > 0 && terminal_is_live(stderr);
    if (is_shown)
        fprintf(stderr, "%zu of %zu probes done; pausing after a failure", state->next,
                json_array_size(probes_of(state)));
    int64_t nanoseconds = (int64_t)(seconds * SECOND);
    nanosleep(&(struct timespec){nanoseconds / SECOND, nanoseconds % SECOND}, NULL);
    if (is_shown)
        fputs("\r\033[K", stderr);
}

json_t *probes_run(const probe_settings *settings, error_info *error) {
    survey state = {.settings = settings};
    for (;;) {
        json_t *lines = require_memory(json_array());
        bool has_ended = run_worker(&state, lines, error);
        bool is_well = take_lines(&state, lines, has_ended, error);
        json_decref(lines);
        if (!is_well) {
            json_decref(state.report);
            return NULL;
        }
        if (state.next >= json_array_size(probes_of(&state)))
            return state.report;
        rest(&state);
    }
}
