#include "daemon/broker/workers/questions.h"

#include <stdlib.h>

#include "daemon/broker/workers/placement.h"
#include "daemon/broker/workers/supervisor.h"
#include "daemon/broker/workers/watchdog.h"
#include "daemon/os/memory.h"
#include "proto/port.h"

typedef struct {
    list_link link;
    Aneb__Command command;
    Aneb__Warm warm;
    char *folder;
    device_answer *answer;
    void *context;
} question;

static Aneb__Empty nothing = ANEB__EMPTY__INIT;

static question *new_question(const Aneb__Command *command, device_answer *answer, void *context) {
    static uint64_t last_id;
    question *asked = allocate(sizeof *asked);
    *asked = (question){.command = *command, .answer = answer, .context = context};
    asked->command.id = ++last_id;
    return asked;
}

static void submit(device *unit, question *asked) {
    list_append(&unit->questions, &asked->link, asked);
    table_put(&unit->questions_by_id, asked->command.id, asked);
    device_send(unit, &asked->command, NULL, 0);
    supervisor_need_worker(unit);
    watchdog_start(unit);
}

void device_sync(device *unit, device_answer *answer, void *context) {
    submit(unit, new_question(COMMAND(SYNC, sync, &nothing), answer, context));
}

void device_warm(device *unit, uint32_t placement_id, const session *client, device_answer *answer,
                 void *context) {
    question *asked = new_question(COMMAND(WARM, warm, NULL), answer, context);
    aneb__warm__init(&asked->warm);
    asked->warm.placement = placement_id;
    asked->warm.app = client->app->index;
    asked->warm.priority = app_rank_of(client->app, client).priority;
    asked->command.warm = &asked->warm;
    submit(unit, asked);
}

void device_examine(device *unit, uint32_t placement_id, device_answer *answer, void *context) {
    submit(unit, new_question(COMMAND(EXAMINE, examine, placement_id), answer, context));
}

void device_purge(device *unit, const char *variant_folder, device_answer *answer, void *context) {
    char *folder = copy_string(variant_folder);
    question *asked = new_question(COMMAND(PURGE, purge, folder), answer, context);
    asked->folder = folder;
    submit(unit, asked);
}

void questions_resend(device *unit) {
    FOR_EACH (question, asked, &unit->questions, link)
        device_send(unit, &asked->command, NULL, 0);
}

static void conclude(device *unit, question *asked, const Aneb__Loaded *loaded,
                     const error_info *error) {
    list_remove(&asked->link);
    table_remove(&unit->questions_by_id, asked->command.id);
    asked->answer(asked->context, loaded, error);
    free(asked->folder);
    free(asked);
}

static bool answers_warm(const device *unit, const question *asked, const Aneb__Report *report) {
    const placement *subject = placement_find(unit, asked->warm.placement);
    return subject && report->body_case == ANEB__REPORT__BODY_LOADED &&
           placement_matches(subject, report->loaded);
}

bool questions_take_answer(device *unit, const Aneb__Report *report) {
    question *asked = table_find(&unit->questions_by_id, report->id);
    if (!asked)
        return true; /* The watchdog gave up on it first. */
    bool is_warm = asked->command.body_case == ANEB__COMMAND__BODY_WARM;
    if (report->body_case == ANEB__REPORT__BODY_ERROR) {
        error_info error;
        error_from_wire(&error, report->error);
        if (error.code == CODE_BUSY)
            unit->full_at = clock_now();
        conclude(unit, asked, NULL, &error);
        return true;
    }
    if (is_warm && !answers_warm(unit, asked, report)) {
        error_info error;
        error_set(&error, CODE_INTERNAL,
                  "the %s worker described the program wrongly; run `aneb cache verify`",
                  unit->name);
        conclude(unit, asked, NULL, &error);
        return false;
    }
    conclude(unit, asked, is_warm ? report->loaded : NULL, NULL);
    return true;
}

/* Answers may lead to new questions, which must not be caught up in this. */
static void fail_all(device *unit, list *failed, const error_info *error) {
    while (failed->first)
        conclude(unit, list_take(failed), NULL, error);
}

void questions_fail_work(device *unit, uint32_t placement_id, const error_info *error) {
    list failed = {0};
    FOR_EACH (question, asked, &unit->questions, link) {
        bool is_warm = asked->command.body_case == ANEB__COMMAND__BODY_WARM;
        bool is_trial = asked->command.body_case == ANEB__COMMAND__BODY_EXAMINE;
        if ((is_warm && asked->warm.placement == placement_id) ||
            (is_trial && asked->command.examine == placement_id) ||
            (placement_id == 0 && asked->folder))
            list_append(&failed, &asked->link, asked);
    }
    fail_all(unit, &failed, error);
}

void questions_fail_all(device *unit, const error_info *error) {
    list failed = {0};
    FOR_EACH (question, asked, &unit->questions, link)
        list_append(&failed, &asked->link, asked);
    fail_all(unit, &failed, error);
}
