#include "daemon/broker/workers/blame.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/broker/cache_thread.h"
#include "daemon/broker/objects/placement.h"
#include "daemon/broker/report/history.h"
#include "daemon/cache/variants.h"
#include "daemon/os/memory.h"

enum {
    STRIKES_ALLOWED = 1,
    SHOWN_DIGITS = 12
};

typedef struct {
    placement *culprit;
    char platform[sizeof devices->platform];
    error_info reason;
    error_info quarantine;
    unsigned strikes;
    bool is_quarantined;
} strike_job;

static void record_strikes(cache *store, void *context) {
    strike_job *job = context;
    verdict_subject subject = {job->culprit->key, job->culprit->device->name, job->platform};
    for (unsigned i = 0; i < job->strikes; i++)
        job->is_quarantined =
            cache_add_strike(store, &subject, job->reason.message, job->quarantine.message);
}

static void quarantine(placement *culprit, const error_info *verdict) {
    if (culprit->quarantine)
        return;
    history_add(NULL, verdict);
    placement_set_quarantine(culprit, verdict->message);
}

static void on_strikes_recorded(void *context) {
    strike_job *job = context;
    if (job->is_quarantined)
        quarantine(job->culprit, &job->quarantine);
    placement_release(job->culprit);
    free(job);
}

/* The placement keeps count too, so that the next worker is not given the program while the index
 * is still being written, or if it cannot be. */
static void strike(placement *culprit, unsigned strikes, const error_info *reason) {
    strike_job *job = allocate(sizeof *job);
    *job =
        (strike_job){.culprit = placement_retain(culprit), .reason = *reason, .strikes = strikes};
    snprintf(job->platform, sizeof job->platform, "%s", culprit->device->platform);
    error_set(
        &job->quarantine, CODE_QUARANTINED,
        "the program %s is in quarantine on the %s device, which it crashed or hung twice: %s. "
        "Run it on another device, or lift this with `aneb cache clear %.*s`",
        culprit->name, culprit->device->name, reason->message, SHOWN_DIGITS, culprit->key);
    culprit->strikes += strikes;
    if (culprit->strikes > STRIKES_ALLOWED)
        quarantine(culprit, &job->quarantine);
    cache_thread_change(record_strikes, on_strikes_recorded, job);
}

static uint32_t program_at(const device *unit, board_post post) {
    return (uint32_t)board_get(&unit->board->activities[post].program);
}

static bool is_active(const device *unit, board_post post) {
    return board_get(&unit->board->activities[post].since) != 0;
}

static void fail_work_at(device *unit, board_post post, const error_info *reason) {
    const placement *subject = placement_find(unit, program_at(unit, post));
    error_info error;
    error_set(&error, reason->code, "%s while %s %s; try again, or use another device",
              reason->message, post == POST_COMPILE ? "compiling" : "loading",
              subject ? subject->name : "a program");
    if (post >= POST_LOAD)
        device_fail_work(unit, program_at(unit, post), &error);
}

void blame_post(device *unit, board_post post, const error_info *reason) {
    placement *culprit = placement_find(unit, program_at(unit, post));
    if (culprit)
        strike(culprit, 1, reason);
    fail_work_at(unit, post, reason);
}

/* The post to blame when nothing says which thread it was: the only program in the engine. */
static board_post only_suspect(const device *unit) {
    board_post suspect = POST_COUNT;
    for (board_post post = 0; post < POST_COUNT; post++) {
        if (!is_active(unit, post))
            continue;
        if (suspect != POST_COUNT && program_at(unit, post) != program_at(unit, suspect))
            return POST_COUNT;
        suspect = post;
    }
    return suspect;
}

/* A kill is as likely to be a person's as the system's answer to a program. So it counts only
 * against a program that has never run, and only when the worker before went the same way. */
static void blame_kill(device *unit, board_post suspect, const error_info *cause) {
    bool is_unproven =
        suspect != POST_COUNT && board_get(&unit->board->activities[suspect].is_unproven);
    placement *culprit = is_unproven ? placement_find(unit, program_at(unit, suspect)) : NULL;
    uint64_t key = culprit ? table_key(culprit->key) : 0;
    if (culprit && key == unit->killed_in_variant)
        strike(culprit, STRIKES_ALLOWED + 1, cause);
    unit->killed_in_variant = key;
    if (is_active(unit, POST_COMPILE))
        fail_work_at(unit, POST_COMPILE, cause);
}

void blame_death(device *unit, int signal, const error_info *cause) {
    int64_t crashed = board_get(&unit->board->crashed_post) - 1;
    bool is_known = crashed >= 0 && crashed < POST_COUNT && is_active(unit, (board_post)crashed);
    board_post suspect = is_known ? (board_post)crashed : only_suspect(unit);
    if (signal == SIGKILL || signal == SIGTERM)
        blame_kill(unit, suspect, cause);
    else if (suspect != POST_COUNT)
        blame_post(unit, suspect, cause);
}
