/* Submitting evals and waiting for them. On a lane, an eval that ends within the spin makes no
 * system call here. */
#include <inttypes.h>

#include "client/lib/evals/plan.h"
#include "client/lib/session/events.h"

static aneb_status report(const lane_result *result, aneb_completion *out) {
    if (result->code != CODE_OK)
        error_set(last_error(), result->code, "%.*s", LANE_MESSAGE_SIZE, result->message);
    if (out)
        *out = (aneb_completion){.tag = result->tag,
                                 .queue_ns = (uint64_t)result->queue_time,
                                 .run_ns = (uint64_t)result->run_time,
                                 .status = (aneb_status)result->code};
    return (aneb_status)result->code;
}

/* Returns once the oldest eval in the lane may have its result. */
static void await_one(aneb_client *client, eval_queue *queue, int64_t deadline) {
    lane_producer *lane = &queue->lane;
    if (!queue_is_shared(queue)) {
        events_wait(client, deadline);
    } else if (!lane_spin(lane) && lane_arm(lane)) {
        int64_t early = lane_early_wake(lane);
        events_wait(client, early < deadline ? early : deadline);
    }
}

/* Returns once some eval may have its result. With two devices busy, neither is worth a spin. */
static void await_any(aneb_client *client, int64_t deadline) {
    eval_queue *busy = NULL;
    size_t busy_count = 0;
    for (size_t i = 0; i < CLIENT_DEVICES; i++) {
        if (lane_pending(&client->queues[i].lane) > 0) {
            busy = &client->queues[i];
            busy_count++;
        }
    }
    if (busy_count == 1) {
        await_one(client, busy, deadline);
        return;
    }
    for (size_t i = 0; i < CLIENT_DEVICES; i++)
        if (lane_pending(&client->queues[i].lane) > 0 && !lane_arm(&client->queues[i].lane))
            return;
    events_wait(client, deadline);
}

static bool collect_any(aneb_client *client, aneb_completion *out) {
    for (size_t i = 0; i < CLIENT_DEVICES; i++) {
        lane_result result;
        if (queue_next(&client->queues[client->next_queue++ % CLIENT_DEVICES], &result)) {
            report(&result, out);
            return true;
        }
    }
    return false;
}

static bool has_outstanding(const aneb_client *client) {
    for (size_t i = 0; i < CLIENT_DEVICES; i++)
        if (queue_outstanding(&client->queues[i]) > 0)
            return true;
    return false;
}

static aneb_status conclude(aneb_client *client, bool collected) {
    events_publish(client);
    if (collected)
        return ANEB_OK;
    return connection_is_over(&client->link)
               ? status_of(connection_check(&client->link, last_error()))
               : ANEB_AGAIN;
}

aneb_status aneb_submit(aneb_plan *plan, uint64_t tag, uint64_t deadline_ns) {
    error_info *error = last_error();
    if (!REQUIRE(plan, error) || !connection_check(&plan->client->link, error))
        return status_of(false);
    if (queue_outstanding(plan->queue) >= plan->queue->depth)
        return ANEB_AGAIN;
    bool submitted = queue_submit(plan->queue, plan->handle, tag, deadline_ns, error);
    events_publish(plan->client);
    return status_of(submitted);
}

aneb_status aneb_poll(aneb_client *client, aneb_completion *out) {
    if (!REQUIRE(client, last_error()))
        return status_of(false);
    if (collect_any(client, out))
        return conclude(client, true);
    events_wait(client, 0);
    return conclude(client, collect_any(client, out));
}

aneb_status aneb_wait(aneb_client *client, int64_t timeout_ns, aneb_completion *out) {
    if (!REQUIRE(client, last_error()))
        return status_of(false);
    if (!has_outstanding(client))
        return status_of(connection_check(&client->link, last_error()) &&
                         FAIL(last_error(), CODE_NOT_FOUND, "no eval is outstanding; submit one"));
    if (timeout_ns <= 0)
        return aneb_poll(client, out);
    if (collect_any(client, out))
        return conclude(client, true);
    int64_t deadline = deadline_after(timeout_ns);
    bool collected;
    do {
        await_any(client, deadline);
        collected = collect_any(client, out);
    } while (!collected && clock_now() < deadline);
    return conclude(client, collected);
}

aneb_status aneb_cancel(aneb_client *client, uint64_t tag) {
    if (!REQUIRE(client, last_error()))
        return status_of(false);
    bool found = false;
    for (size_t i = 0; i < CLIENT_DEVICES; i++)
        found |= queue_cancel(&client->queues[i], tag);
    events_publish(client);
    return status_of(found || FAIL(last_error(), CODE_NOT_FOUND,
                                   "no outstanding eval has the tag %" PRIu64, tag));
}

static void await_oldest(aneb_plan *plan, lane_result *out) {
    while (!queue_collect(plan->queue, out))
        await_one(plan->client, plan->queue, NEVER);
}

/* Keeps the results of submitted evals for aneb_poll(), until only `count` are left in the lane. */
static void hold_all_but(aneb_plan *plan, uint32_t count) {
    while (lane_pending(&plan->queue->lane) > count) {
        lane_result result;
        await_oldest(plan, &result);
        queue_hold(plan->queue, &result);
    }
}

aneb_status aneb_eval(aneb_plan *plan, aneb_completion *out) {
    error_info *error = last_error();
    if (!REQUIRE(plan, error) || !connection_check(&plan->client->link, error))
        return status_of(false);
    hold_all_but(plan, plan->queue->depth - 1);
    if (!queue_submit(plan->queue, plan->handle, 0, 0, error))
        return status_of(false);
    hold_all_but(plan, 1);
    lane_result result;
    await_oldest(plan, &result);
    events_publish(plan->client);
    return report(&result, out);
}
