/* What the worker tells the broker: messages on the control socket, and notices on the board. */
#pragma once

#include "daemon/worker/state/worker.h"

/* A placement, as the board names it. */
typedef struct {
    uint32_t id;
    char name[BOARD_NAME_SIZE];
    bool is_proven; /* It has finished an eval in this worker. */
} placement_label;

/* These may be called from any thread. If the broker has gone, they end the process. */
void report_send(Aneb__Report *report);
void report_done(uint64_t id);
void report_error(uint64_t id, const error_info *error);
void report_lane_fault(uint32_t session, const error_info *error);

/* The rest need the worker's lock. */
void report_eval_failure(uint32_t app, const error_info *error, int64_t now);

/* The calling thread is about to enter the engine for a placement, or has left it. */
void report_enter(board_post post, const placement_label *subject, uint32_t app, int64_t now);
void report_leave(board_post post);

void report_event(Aneb__TraceKind kind, const placement_label *subject, uint32_t app, int64_t start,
                  int64_t end, error_code code);

/* The same for an eval's wait for a track, or its stretch on one. */
void report_track_event(Aneb__TraceKind kind, work_track track, const placement_label *subject,
                        uint32_t app, int64_t start, int64_t end, error_code code);

/* From now on, a fatal signal leaves word on the board of which thread took it. */
void report_crashes(void);
