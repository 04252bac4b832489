#include "proto/lane.h"

#include <errno.h>
#include <sys/socket.h>

#include "proto/socket.h"

/* How long before an eval's expected end an early waker rises, and how long after it gives up. The
 * lead covers the timer's slack as well as the wake-up. */
#define EARLY_LEAD (150 * MICROSECOND)
#define EARLY_PATIENCE (100 * MICROSECOND)

void lane_wake(_Atomic uint32_t *sleeps, int doorbell) {
    /* A failed send leaves nobody asleep: the doorbell is full of rings, or its reader has gone. */
    if (atomic_load(sleeps) && atomic_exchange(sleeps, 0))
        send(doorbell, "", 1, socket_send_flags);
}

int lane_drain(int doorbell) {
    char rings[256];
    ssize_t count = recv(doorbell, rings, sizeof rings, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    return count > 0 ? (int)count : -1;
}

static lane_slot *slot_at(const lane_producer *lane, uint32_t position) {
    return &lane->memory->slots[position % LANE_DEPTH];
}

bool lane_submit(lane_producer *lane, uint32_t plan, uint64_t tag, uint64_t deadline) {
    if (lane_pending(lane) == LANE_DEPTH)
        return false;
    int64_t now = clock_now();
    bool has_deadline = deadline > 0 && deadline < (uint64_t)(NEVER - now);
    int64_t latest_start = has_deadline ? now + (int64_t)deadline : NEVER;
    lane_slot *slot = slot_at(lane, lane->submitted);
    slot->tag = tag;
    atomic_store_explicit(&slot->plan, plan, memory_order_relaxed);
    atomic_store_explicit(&slot->cancelled, 0, memory_order_relaxed);
    atomic_store_explicit(&slot->submitted_at, now, memory_order_relaxed);
    atomic_store_explicit(&slot->latest_start, latest_start, memory_order_relaxed);
    atomic_store(&lane->memory->submitted, ++lane->submitted);
    lane_wake(&lane->memory->worker_sleeps, lane->doorbell);
    return true;
}

/* Looks at the shared counter only when it must, to leave that cache line with the worker. */
static bool has_result(lane_producer *lane) {
    if (lane->known_done == lane->collected)
        lane->known_done = atomic_load(&lane->memory->done);
    return lane->known_done != lane->collected && lane_pending(lane) > 0;
}

bool lane_collect(lane_producer *lane, lane_result *out) {
    if (!has_result(lane))
        return false;
    const lane_slot *slot = slot_at(lane, lane->collected);
    *out = (lane_result){
        .tag = slot->tag,
        .code = (error_code)slot->code,
        .queue_time = slot->queue_time,
        .run_time = slot->run_time,
        .message = slot->code ? lane->memory->messages[lane->collected % LANE_DEPTH] : "",
    };
    lane->last_run_time = slot->run_time;
    lane->collected++;
    return true;
}

bool lane_abandon(lane_producer *lane, uint64_t *tag) {
    if (lane_pending(lane) == 0)
        return false;
    *tag = slot_at(lane, lane->collected)->tag;
    lane->collected++;
    return true;
}

bool lane_cancel(lane_producer *lane, uint64_t tag) {
    bool found = false;
    for (uint32_t position = lane->collected; position != lane->submitted; position++) {
        lane_slot *slot = slot_at(lane, position);
        if (slot->tag == tag) {
            atomic_store(&slot->cancelled, 1);
            found = true;
        }
    }
    return found;
}

/* Only a lone eval's end can be foreseen; with more behind it, the wake-up is hidden anyway. */
static int64_t expected_end(const lane_producer *lane) {
    if (!lane->wakes_early || lane_pending(lane) != 1)
        return NEVER;
    const lane_slot *slot = slot_at(lane, lane->collected);
    return atomic_load_explicit(&slot->submitted_at, memory_order_relaxed) + lane->last_run_time;
}

static int64_t spin_limit(const lane_producer *lane, int64_t now) {
    if (lane->last_run_time <= SPIN_TIME)
        return now + SPIN_TIME;
    int64_t end = expected_end(lane);
    return end - EARLY_LEAD <= now ? end + EARLY_PATIENCE : now;
}

bool lane_spin(lane_producer *lane) {
    if (has_result(lane))
        return true;
    int64_t now = clock_now();
    int64_t limit = spin_limit(lane, now);
    if (now >= limit)
        return false;
    if (atomic_load_explicit(&lane->memory->producer_sleeps, memory_order_relaxed))
        atomic_store(&lane->memory->producer_sleeps, 0);
    bool spinning = true;
    while (spinning && !has_result(lane))
        spinning = now < limit && spinner_yield(&lane->spinner, &now);
    return has_result(lane);
}

int64_t lane_early_wake(const lane_producer *lane) {
    int64_t end = expected_end(lane);
    return end != NEVER && end - EARLY_LEAD > clock_now() ? end - EARLY_LEAD : NEVER;
}

bool lane_arm(lane_producer *lane) {
    atomic_store(&lane->memory->producer_sleeps, 1);
    return !has_result(lane);
}
