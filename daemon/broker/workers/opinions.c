#include "daemon/broker/workers/opinions.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/clients/history.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "proto/base/text.h"

typedef struct {
    char *variant;
    char *function;
    char *platform;
    error_info wrong;
} opinion_job;

void opinions_recall(const char *key, size_t function, stored_opinion *stored) {
    FOR_EACH (placement, subject, &devices[DEVICE_ANE].placements, link) {
        if (strcmp(subject->key, key) == 0 && subject->opinions[function].wrong)
            text_copy(stored->wrong, sizeof stored->wrong, subject->opinions[function].wrong);
    }
}

void opinions_follow(placement *subject, size_t function, const stored_opinion *stored,
                     bool recheck) {
    const function_opinion *known = &subject->opinions[function];
    bool is_on = !settings.no_second_opinion;
    if (known->state == OPINION_UNASKED && stored->wrong[0])
        placement_set_opinion(subject, function, OPINION_WRONG, stored->wrong);
    else if (known->state == OPINION_UNASKED && stored->is_known)
        placement_set_opinion(subject, function, OPINION_RIGHT, NULL);
    else if (known->state == OPINION_UNASKED && is_on)
        placement_set_opinion(subject, function, OPINION_PENDING, NULL);
    if (known->state == OPINION_WRONG && recheck)
        placement_set_opinion(subject, function, OPINION_PENDING, known->wrong);
}

static void store_opinion(cache *store, void *context) {
    const opinion_job *job = context;
    cache_set_opinion(store, &(opinion_subject){job->variant, job->function, job->platform},
                      job->wrong.message);
}

static void on_stored(void *context) {
    opinion_job *job = context;
    if (job->wrong.code != CODE_OK)
        history_add(NULL, &job->wrong);
    free(job->variant);
    free(job->function);
    free(job->platform);
    free(job);
}

static void tell_function(placement *subject, size_t function, Aneb__Finding finding,
                          const char *wrong) {
    const char *known = subject->opinions[function].wrong;
    if (finding == ANEB__FINDING__FINDING_RIGHT)
        placement_set_opinion(subject, function, OPINION_RIGHT, NULL);
    else if (finding == ANEB__FINDING__FINDING_WRONG)
        placement_set_opinion(subject, function, OPINION_WRONG, wrong);
    else
        placement_set_opinion(subject, function, known ? OPINION_WRONG : OPINION_IMPOSSIBLE, known);
}

static void tell_placements(const device *unit, const Aneb__Opinion *report, const char *wrong) {
    FOR_EACH (placement, subject, &unit->placements, link) {
        for (size_t i = 0; i < subject->source.function_count; i++) {
            if (strcmp(subject->key, report->variant) == 0 &&
                strcmp(subject->source.functions[i].name, report->function) == 0)
                tell_function(subject, i, report->finding, wrong);
        }
    }
}

void opinions_take(device *unit, const Aneb__Opinion *report) {
    opinion_job job = {0};
    if (report->finding == ANEB__FINDING__FINDING_WRONG)
        error_set(
            &job.wrong, CODE_DEVICE,
            "the ANE gives wrong numbers for %.100s: %.500s. Device auto avoids that from the "
            "next load on, and `aneb verify` checks it again",
            report->name, report->reason);
    tell_placements(unit, report, job.wrong.message);
    if (report->finding == ANEB__FINDING__FINDING_NONE) {
        log_write(LOG_LEVEL_INFO, "%s gets no second opinion: %s", report->name, report->reason);
        return;
    }
    job.variant = copy_string(report->variant);
    job.function = copy_string(report->function);
    job.platform = copy_string(unit->platform);
    cache_thread_change(store_opinion, on_stored, copy_bytes(&job, sizeof job));
}

void opinions_forgive(const char *program_id) {
    opinion_state next = settings.no_second_opinion ? OPINION_UNASKED : OPINION_PENDING;
    FOR_EACH (placement, subject, &devices[DEVICE_ANE].placements, link) {
        for (size_t i = 0; i < subject->source.function_count; i++) {
            if (subject->opinions[i].wrong && strcmp(subject->program_id, program_id) == 0)
                placement_set_opinion(subject, i, next, NULL);
        }
    }
}
