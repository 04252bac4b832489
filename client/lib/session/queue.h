/* A client's evals on one device, in order. Nothing here waits.
 *
 * They always lie in a lane. Where the daemon gives none, the lane is private memory: each eval is
 * also sent on the socket, and its reply is written into its slot, as a worker would have. */
#pragma once

#include "aneb.h"
#include "client/lib/session/connection.h"
#include "proto/lane.h"

/* A result that a blocking eval took out of the lane to get at its own. */
typedef struct {
    lane_result result;
    char message[LANE_MESSAGE_SIZE];
} held_result;

typedef struct {
    lane_producer lane; /* Without memory until it is opened; without a doorbell if private. */
    connection *link;
    uint32_t index; /* Among the client's queues. */
    uint32_t depth;
    bool answered[LANE_DEPTH]; /* Private lanes only: an error may overtake earlier replies. */
    bool is_abandoned;         /* The worker's counter no longer means anything. */
    held_result *held;         /* A ring of LANE_DEPTH, all older than what is in the lane. */
    uint32_t first_held;
    uint32_t held_count;
} eval_queue;

/* `memory` is the descriptor of the daemon's lane, or -1 for a private one. */
bool queue_open(eval_queue *queue, int memory, error_info *error);

/* Frees the memory, and forgets the evals. The doorbell is the caller's to close. */
void queue_close(eval_queue *queue);

static inline bool queue_is_shared(const eval_queue *queue) {
    return queue->lane.doorbell >= 0;
}

static inline uint32_t queue_outstanding(const eval_queue *queue) {
    return lane_pending(&queue->lane) + queue->held_count;
}

/* The lane must have room. */
bool queue_submit(eval_queue *queue, uint32_t plan, uint64_t tag, uint64_t deadline,
                  error_info *error);

/* Takes the result of the oldest eval in the lane. Once the session is over, each has one. */
bool queue_collect(eval_queue *queue, lane_result *out);

void queue_hold(eval_queue *queue, const lane_result *result);

/* Takes the oldest result, held or not. */
bool queue_next(eval_queue *queue, lane_result *out);

/* Returns whether any outstanding eval has the tag. */
bool queue_cancel(eval_queue *queue, uint64_t tag);

/* For connection.on_eval_reply. `queues` is the client's array. */
void queues_take_reply(eval_queue *queues, size_t count, const Aneb__Reply *reply);
