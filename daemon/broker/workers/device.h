/* A device, as the rest of the broker sees it: somewhere to send commands. Its worker comes and
 * goes behind this (supervisor.c); what the worker must know is in the lists here, and a request
 * that it has not answered is put to the next one. */
#pragma once

#include "daemon/broker/clients/app.h"
#include "daemon/worker/state/board.h"
#include "worker.pb-c.h"

typedef struct device {
    const char *name;
    Aneb__Device wire;
    board *board;
    int board_descriptor;

    list placements;
    list plans;
    list lanes;
    list requests;
    table requests_by_id;
    size_t pinned_programs;

    /* What the last worker said of it. */
    bool has_opened;
    bool is_standin;
    bool needs_iosurface;
    uint32_t load_slots;
    char chip[64];
    char os_build[64];
    char platform[144];
    char target[32];
    error_info unavailable; /* CODE_OK unless it is. */
    int64_t unavailable_until;

    struct worker_process *worker; /* NULL while none runs. */
    uint64_t generation;           /* Counts workers. */
    int64_t worker_started_at;
    int64_t restarts;
    int64_t full_at; /* When it last had no room for a program. */
    int64_t crashed_at;
    unsigned quick_deaths;
    unsigned failed_opens;
    uint64_t killed_in_variant; /* What was running for the first time when the last was killed. */
    uv_timer_t restart_timer;
    uv_timer_t watchdog_timer;
} device;

extern device devices[DEVICE_COUNT];

/* `loaded` is set only for a warm that succeeded; `error` is NULL after any success. It may be
 * called before the request returns. */
typedef void device_answer(void *context, const Aneb__Loaded *loaded, const error_info *error);

bool devices_start(error_info *error);

static inline device_index device_index_of(const device *unit) {
    return (device_index)(unit - devices);
}

/* Does nothing while there is no worker: the next is told everything. */
void device_send(device *unit, const Aneb__Command *command, const int *descriptors, size_t count);

/* These start a worker if need be. A sync is answered once all before it has taken effect. */
void device_sync(device *unit, device_answer *answer, void *context);
void device_warm(device *unit, uint32_t program, const session *client, device_answer *answer,
                 void *context);
/* Fails with CODE_REFUSED if the loaded trial program gives wrong numbers. */
void device_examine(device *unit, uint32_t program, device_answer *answer, void *context);
void device_purge(device *unit, const char *variant_folder, device_answer *answer, void *context);

/* Has the worker finish its running evals and exit. */
void device_retire(device *unit);

/* For the supervisor. */
void device_resend_requests(device *unit);
/* False if it makes no sense as an answer to its request. */
bool device_take_answer(device *unit, const Aneb__Report *report);
/* Fails the warms of a program; or, for program 0, the purges. */
void device_fail_work(device *unit, uint32_t program, const error_info *error);
void device_fail_requests(device *unit, const error_info *error);

/* A Command whose body is `field`. The case is the field's name in capitals. */
#define COMMAND(CASE, field, value)                                                                \
    (&(Aneb__Command){PROTOBUF_C_MESSAGE_INIT(&aneb__command__descriptor),                         \
                      .body_case = ANEB__COMMAND__BODY_##CASE, .field = (value)})
