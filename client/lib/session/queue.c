#include "client/lib/session/queue.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "client/lib/base/boundary.h"
#include "proto/base/text.h"
#include "proto/system/shm.h"

/* An eval's request id holds its queue's index above its position in the lane. */
enum {
    INDEX_SHIFT = 32
};

static bool map_private(void **base, error_info *error) {
    void *memory =
        mmap(NULL, sizeof(lane_memory), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return FAIL_NO_MEMORY(error);
    *base = memory;
    return true;
}

bool queue_open(eval_queue *queue, int memory, error_info *error) {
    void *base = NULL;
    if (!queue->held)
        queue->held = malloc(LANE_DEPTH * sizeof *queue->held); /* Rarely touched. */
    if (!queue->held)
        return FAIL_NO_MEMORY(error);
    if (memory < 0 ? !map_private(&base, error)
                   : !shm_map(memory, sizeof(lane_memory), &base, error))
        return false;
    queue->lane.memory = base;
    return true;
}

void queue_close(eval_queue *queue) {
    shm_unmap(queue->lane.memory, sizeof(lane_memory));
    free(queue->held);
    queue->lane = (lane_producer){.doorbell = queue->lane.doorbell};
    queue->held = NULL;
    queue->held_count = 0;
}

static uint64_t request_id(const eval_queue *queue, uint32_t position) {
    return EVAL_REQUEST_BIT | (uint64_t)queue->index << INDEX_SHIFT | position;
}

static bool send_eval(eval_queue *queue, uint32_t plan, uint64_t deadline, error_info *error) {
    Aneb__Eval eval = ANEB__EVAL__INIT;
    eval.plan = plan;
    eval.deadline_ns = deadline;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.id = request_id(queue, queue->lane.submitted);
    request.body_case = ANEB__REQUEST__BODY_EVAL;
    request.eval = &eval;
    return connection_send(queue->link, &request, NULL, error);
}

bool queue_submit(eval_queue *queue, uint32_t plan, uint64_t tag, uint64_t deadline,
                  error_info *error) {
    if (!queue_is_shared(queue) && !send_eval(queue, plan, deadline, error))
        return false;
    lane_submit(&queue->lane, plan, tag, deadline);
    return true;
}

static void write_result(lane_memory *memory, uint32_t place, const Aneb__Reply *reply) {
    lane_slot *slot = &memory->slots[place];
    bool completed = reply->body_case == ANEB__REPLY__BODY_COMPLETION;
    const Aneb__Error *failure = completed ? reply->completion->error : NULL;
    if (reply->body_case == ANEB__REPLY__BODY_ERROR)
        failure = reply->error;
    slot->queue_time = completed ? (int64_t)reply->completion->queue_ns : 0;
    slot->run_time = completed ? (int64_t)reply->completion->run_ns : 0;
    slot->code = failure ? (uint32_t)failure->code : completed ? CODE_OK : CODE_PROTOCOL;
    if (slot->code != CODE_OK)
        text_copy(memory->messages[place], LANE_MESSAGE_SIZE,
                  failure ? failure->message : "the daemon's reply does not fit an eval");
}

void queues_take_reply(eval_queue *queues, size_t count, const Aneb__Reply *reply) {
    uint64_t index = (reply->id & ~EVAL_REQUEST_BIT) >> INDEX_SHIFT;
    if (index >= count || !queues[index].lane.memory || queue_is_shared(&queues[index]))
        return;
    eval_queue *queue = &queues[index];
    lane_memory *memory = queue->lane.memory;
    uint32_t position = (uint32_t)reply->id;
    uint32_t done = memory->done;
    if (position - done >= queue->lane.submitted - done)
        return;
    write_result(memory, position % LANE_DEPTH, reply);
    queue->answered[position % LANE_DEPTH] = true;
    while (queue->answered[done % LANE_DEPTH])
        queue->answered[done++ % LANE_DEPTH] = false;
    memory->done = done;
}

bool queue_collect(eval_queue *queue, lane_result *out) {
    if (lane_pending(&queue->lane) == 0)
        return false;
    if (!queue->is_abandoned && lane_collect(&queue->lane, out))
        return true;
    if (!connection_is_over(queue->link))
        return false;
    queue->is_abandoned = true;
    *out = (lane_result){.code = CODE_DISCONNECTED, .message = queue->link->end.message};
    return lane_abandon(&queue->lane, &out->tag);
}

static held_result *held_at(const eval_queue *queue, uint32_t offset) {
    return &queue->held[(queue->first_held + offset) % LANE_DEPTH];
}

void queue_hold(eval_queue *queue, const lane_result *result) {
    held_result *held = held_at(queue, queue->held_count++);
    text_copy(held->message, sizeof held->message, result->message);
    held->result = *result;
    held->result.message = held->message;
}

bool queue_next(eval_queue *queue, lane_result *out) {
    if (queue->held_count == 0)
        return queue_collect(queue, out);
    *out = held_at(queue, 0)->result;
    queue->first_held++;
    queue->held_count--;
    return true;
}

static void send_cancels(eval_queue *queue, uint64_t tag) {
    Aneb__Cancel cancel = ANEB__CANCEL__INIT;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_CANCEL;
    request.cancel = &cancel;
    const lane_producer *lane = &queue->lane;
    for (uint32_t position = lane->memory->done; position != lane->submitted; position++) {
        error_info ignored; /* The eval then runs, as one that had started would. */
        cancel.request = request_id(queue, position);
        if (lane->memory->slots[position % LANE_DEPTH].tag == tag)
            connection_send(queue->link, &request, NULL, &ignored);
    }
}

bool queue_cancel(eval_queue *queue, uint64_t tag) {
    bool found = lane_cancel(&queue->lane, tag);
    if (found && !queue_is_shared(queue))
        send_cancels(queue, tag);
    for (uint32_t i = 0; i < queue->held_count; i++)
        found |= held_at(queue, i)->result.tag == tag;
    return found;
}
