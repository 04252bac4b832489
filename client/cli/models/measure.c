#include "client/cli/models/measure.h"

#include <stdlib.h>

#include "client/cli/support/histogram.h"
#include "client/cli/support/interrupt.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"
#include "proto/system/clock.h"

typedef struct {
    histogram round_trips;
    uint64_t lost;
    uint64_t run_ns;
    uint64_t queue_ns;
} tally;

static void count(tally *totals, const aneb_completion *completion, int64_t now) {
    totals->run_ns += completion->run_ns;
    totals->queue_ns += completion->queue_ns;
    if (completion->status == ANEB_OK)
        histogram_add(&totals->round_trips, (uint64_t)now - completion->tag);
    else
        totals->lost++;
}

/* An eval's tag is when it was submitted. The clock is read once an eval: the end of one round trip
 * is the start of the next. */
static aneb_status keep_busy(aneb_client *client, aneb_plan *plan, uint32_t depth, int64_t end,
                             tally *totals) {
    aneb_status status = ANEB_OK;
    for (uint32_t i = 0; i < depth && status == ANEB_OK; i++)
        status = aneb_submit(plan, (uint64_t)clock_now(), 0);
    for (uint32_t in_flight = depth; in_flight > 0 && status == ANEB_OK;) {
        aneb_completion completion;
        status = aneb_wait(client, ANEB_FOREVER, &completion);
        if (status != ANEB_OK)
            return status;
        if (completion.status != ANEB_OK && completion.status != ANEB_LOST)
            return completion.status;
        int64_t now = clock_now();
        if (now < end && !interrupted())
            status = aneb_submit(plan, (uint64_t)now, 0);
        else
            in_flight--;
        count(totals, &completion, now);
    }
    return status;
}

bool measure(aneb_client *client, aneb_plan *plan, uint32_t depth, double seconds, measurement *out,
             error_info *error) {
    uint32_t deepest = aneb_client_get_info(client)->queue_depth;
    if (depth > deepest)
        return FAIL(error, CODE_LIMIT, "the queue holds %u evals; lower --depth", deepest);
    tally *totals = allocate_array(1, sizeof *totals);
    int64_t start = clock_now();
    aneb_status status =
        keep_busy(client, plan, depth, start + (int64_t)(seconds * SECOND), totals);
    *out = (measurement){
        .evals = totals->round_trips.count,
        .lost = totals->lost,
        .seconds = (double)(clock_now() - start) / SECOND,
        .device_seconds = (double)totals->run_ns / SECOND,
        .queue_seconds = (double)totals->queue_ns / SECOND,
        .p50_us = histogram_percentile(&totals->round_trips, 0.5) / MICROSECOND,
        .p99_us = histogram_percentile(&totals->round_trips, 0.99) / MICROSECOND,
        .max_us = (double)totals->round_trips.most / MICROSECOND,
    };
    free(totals);
    return library_ok(status, error) &&
           (out->evals > 0 || FAIL(error, CODE_LOST, "every eval was lost: %s", aneb_last_error()));
}
