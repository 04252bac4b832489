/* The worker's side of a lane: takes requests, which it does not trust, and gives results. A lane
 * is awake, and looked at before every pick, or asleep until its doorbell rings. Everything here
 * needs the worker's lock. */
#pragma once

#include "daemon/worker/plan.h"
#include "proto/lane_layout.h"

/* The oldest eval of a lane, once it has been copied out. */
typedef struct {
    plan *plan; /* NULL if there is none. */
    size_t next_step;
    bool has_started;
    unsigned reloads;
    int64_t submitted_at;
    int64_t latest_start;
    int64_t ready_at; /* When its next step began to wait. */
    int64_t run_time;
    program *awaited; /* Whose load it has asked for. */
    unsigned known_failures;
} lane_eval;

typedef struct {
    uint32_t session;
    requester owner;
    lane_memory *memory;
    int doorbell;
    int spare_rings;
    bool is_removed; /* While a step of it is running. */
    bool is_closed;  /* No longer served. */
    list_link awake_link;
    int64_t active_at;

    uint32_t done;
    uint32_t known_submitted;
    lane_eval eval;
    scheduler_flow flow;
} lane;

/* Takes the doorbell, if the lane is new. */
void lane_set(const Aneb__SetLane *command, int memory, int *doorbell);
void lane_remove(uint32_t session);

/* Its doorbell is readable. */
void lane_answer(uint32_t session, int64_t now);

typedef enum {
    LANE_EMPTY,
    LANE_AWAITS_LOAD,
    LANE_BUSY
} lane_status;

/* Completes what cannot run, and offers the scheduler what can. */
lane_status lane_survey(lane *queue, int64_t now);

/* Puts an empty lane to sleep. False if an eval has just arrived. */
bool lane_sleep(lane *queue);

/* Around step_run(), for a lane that the scheduler picked. `error` is NULL after a success. */
step *lane_begin_step(lane *queue, int64_t now);
void lane_end_step(lane *queue, const error_info *error, int64_t now);
