#include "daemon/broker/workers/device.h"

#include <stdlib.h>

#include "daemon/broker/workers/blame.h"
#include "daemon/broker/workers/placement.h"
#include "daemon/broker/workers/supervisor.h"
#include "daemon/broker/workers/watchdog.h"
#include "daemon/os/memory.h"
#include "proto/port.h"
#include "proto/system/shm.h"

device devices[DEVICE_COUNT] = {
    [DEVICE_ANE] = {.name = "ane", .wire = ANEB__DEVICE__DEVICE_ANE},
    [DEVICE_CPU] = {.name = "cpu", .wire = ANEB__DEVICE__DEVICE_CPU},
};

typedef struct {
    list_link link;
    Aneb__Command command;
    Aneb__Warm warm;
    char *folder;
    device_answer *answer;
    void *context;
} request;

static Aneb__Empty nothing = ANEB__EMPTY__INIT;

bool devices_start(error_info *error) {
    for (device *unit = devices; unit < devices + DEVICE_COUNT; unit++) {
        void *memory;
        if (!shm_create(sizeof(board), &unit->board_descriptor, error) ||
            !shm_map(unit->board_descriptor, sizeof(board), &memory, error))
            return false;
        unit->board = memory;
        uv_timer_init(broker.loop, &unit->restart_timer);
        uv_timer_init(broker.loop, &unit->watchdog_timer);
        unit->restart_timer.data = unit;
        unit->watchdog_timer.data = unit;
    }
    blame_start();
    return true;
}

void device_send(device *unit, const Aneb__Command *command, const int *descriptors, size_t count) {
    error_info error;
    /* A worker that has missed a command is of no more use. */
    if (unit->worker &&
        !connection_send(&unit->worker->connection, &command->base, descriptors, count, &error))
        supervisor_kill(unit, &error);
}

static request *new_request(const Aneb__Command *command, device_answer *answer, void *context) {
    static uint64_t last_id;
    request *asked = allocate(sizeof *asked);
    *asked = (request){.command = *command, .answer = answer, .context = context};
    asked->command.id = ++last_id;
    return asked;
}

static void submit(device *unit, request *asked) {
    list_append(&unit->requests, &asked->link, asked);
    table_put(&unit->requests_by_id, asked->command.id, asked);
    device_send(unit, &asked->command, NULL, 0);
    supervisor_need_worker(unit);
    watchdog_start(unit);
}

void device_sync(device *unit, device_answer *answer, void *context) {
    submit(unit, new_request(COMMAND(SYNC, sync, &nothing), answer, context));
}

void device_warm(device *unit, uint32_t program, const session *client, device_answer *answer,
                 void *context) {
    request *asked = new_request(COMMAND(WARM, warm, NULL), answer, context);
    aneb__warm__init(&asked->warm);
    asked->warm.program = program;
    asked->warm.app = client->app->index;
    asked->warm.priority = app_rank_of(client->app, client).priority;
    asked->command.warm = &asked->warm;
    submit(unit, asked);
}

void device_examine(device *unit, uint32_t program, device_answer *answer, void *context) {
    submit(unit, new_request(COMMAND(EXAMINE, examine, program), answer, context));
}

void device_purge(device *unit, const char *variant_folder, device_answer *answer, void *context) {
    char *folder = copy_string(variant_folder);
    request *asked = new_request(COMMAND(PURGE, purge, folder), answer, context);
    asked->folder = folder;
    submit(unit, asked);
}

void device_retire(device *unit) {
    device_send(unit, COMMAND(RETIRE, retire, &nothing), NULL, 0);
}

void device_resend_requests(device *unit) {
    FOR_EACH (request, asked, &unit->requests, link)
        device_send(unit, &asked->command, NULL, 0);
}

static void conclude(device *unit, request *asked, const Aneb__Loaded *loaded,
                     const error_info *error) {
    list_remove(&asked->link);
    table_remove(&unit->requests_by_id, asked->command.id);
    asked->answer(asked->context, loaded, error);
    free(asked->folder);
    free(asked);
}

static bool answers_warm(const device *unit, const request *asked, const Aneb__Report *report) {
    const placement *subject = placement_find(unit, asked->warm.program);
    return subject && report->body_case == ANEB__REPORT__BODY_LOADED &&
           placement_matches(subject, report->loaded);
}

bool device_take_answer(device *unit, const Aneb__Report *report) {
    request *asked = table_find(&unit->requests_by_id, report->id);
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

/* Answers may lead to new requests, which must not be caught up in this. */
static void fail_all(device *unit, list *failed, const error_info *error) {
    while (failed->first)
        conclude(unit, list_take(failed), NULL, error);
}

void device_fail_work(device *unit, uint32_t program, const error_info *error) {
    list failed = {0};
    FOR_EACH (request, asked, &unit->requests, link) {
        bool is_warm = asked->command.body_case == ANEB__COMMAND__BODY_WARM;
        bool is_trial = asked->command.body_case == ANEB__COMMAND__BODY_EXAMINE;
        if ((is_warm && asked->warm.program == program) ||
            (is_trial && asked->command.examine == program) || (program == 0 && asked->folder))
            list_append(&failed, &asked->link, asked);
    }
    fail_all(unit, &failed, error);
}

void device_fail_requests(device *unit, const error_info *error) {
    list failed = {0};
    FOR_EACH (request, asked, &unit->requests, link)
        list_append(&failed, &asked->link, asked);
    fail_all(unit, &failed, error);
}
