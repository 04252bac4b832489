#include "tests/soak/batch.h"

#include <poll.h>

#include "tests/soak/client.h"

enum {
    /* The largest start, plus this many of the largest effect, is still exact in float16. */
    MOST_EVALS = 64,
    LONGEST_DEADLINE_NS = 20 * 1000 * 1000,
};

typedef struct {
    size_t task;
    bool has_deadline;
    bool is_cancelled;
    bool is_complete;
} eval;

typedef struct {
    task *tasks;
    uint64_t first_tag;
    size_t count;
    eval evals[MOST_EVALS];
    unsigned successes[BATCH_TASKS];
    bool is_undefined[BATCH_TASKS]; /* An eval failed after it may have started. */
} batch;

static void submit_one(batch *work) {
    eval next = {.task = roll(BATCH_TASKS), .has_deadline = one_in(16)};
    aneb_plan *plan = work->tasks[next.task].plan;
    uint64_t deadline = next.has_deadline ? 1 + roll(LONGEST_DEADLINE_NS) : 0;
    if (plan &&
        went_well(aneb_submit(plan, work->first_tag + work->count, deadline), "aneb_submit"))
        work->evals[work->count++] = next;
}

static void cancel_one(batch *work) {
    size_t chosen = roll((uint32_t)work->count);
    work->evals[chosen].is_cancelled = true;
    aneb_status status = aneb_cancel(self.client, work->first_tag + chosen);
    if (status != ANEB_NOT_FOUND) /* Its completion is waiting to be collected. */
        went_well(status, "aneb_cancel");
}

static void free_one_plan(batch *work) {
    size_t chosen = roll(BATCH_TASKS);
    aneb_plan_free(work->tasks[chosen].plan);
    work->tasks[chosen].plan = NULL;
    for (size_t i = 0; i < work->count; i++)
        work->evals[i].is_cancelled |= work->evals[i].task == chosen;
}

static aneb_status await_by_descriptor(aneb_completion *out) {
    struct pollfd readable = {.fd = aneb_descriptor(self.client), .events = POLLIN};
    aneb_status status;
    while ((status = aneb_poll(self.client, out)) == ANEB_AGAIN)
        poll(&readable, 1, -1);
    return status;
}

static eval *match(batch *work, const aneb_completion *result) {
    uint64_t index = result->tag - work->first_tag;
    require(index < work->count, "a completion has a tag that is not outstanding");
    eval *past = &work->evals[index];
    require(!past->is_complete, "an eval completed twice");
    past->is_complete = true;
    for (const eval *earlier = work->evals; earlier < past; earlier++) {
        bool shares_device = work->tasks[earlier->task].device == work->tasks[past->task].device;
        require(earlier->is_complete || !shares_device, "an eval overtook another");
    }
    return past;
}

static void judge(batch *work, const eval *past, aneb_status status) {
    self.books->evals[status % LEDGER_STATUSES]++;
    if (status == ANEB_CANCELLED)
        require(past->is_cancelled, "an eval was cancelled unasked");
    else if (status == ANEB_EXPIRED)
        require(past->has_deadline, "an eval without a deadline expired");
    else if (survived(status, work->tasks[past->task].device, "an eval"))
        work->successes[past->task]++;
    else
        work->is_undefined[past->task] = true;
}

static void collect(batch *work) {
    bool polls = one_in(2);
    aneb_completion result;
    for (size_t i = 0; i < work->count; i++) {
        aneb_status status =
            polls ? await_by_descriptor(&result) : aneb_wait(self.client, ANEB_FOREVER, &result);
        require(status == ANEB_OK, "an eval never completed: %s", aneb_status_name(status));
        judge(work, match(work, &result), result.status);
    }
    aneb_status status = aneb_wait(self.client, 0, &result);
    if (status != ANEB_NOT_FOUND)
        require(!went_well(status, "a wait with nothing outstanding"), "a completion too many");
}

static void submit(batch *work) {
    for (uint32_t left = 1 + roll(MOST_EVALS); left > 0 && !self.is_disconnected; left--)
        submit_one(work);
    self.last_tag += work->count;
    while (work->count > 0 && one_in(3))
        cancel_one(work);
    if (one_in(100))
        free_one_plan(work);
}

void batch_run(task tasks[BATCH_TASKS]) {
    batch work = {.tasks = tasks, .first_tag = self.last_tag};
    for (size_t i = 0; i < BATCH_TASKS; i++) {
        if (tasks[i].plan && one_in(8))
            task_eval(&tasks[i]);
        if (tasks[i].plan)
            task_reset(&tasks[i]);
        work.is_undefined[i] = !tasks[i].plan;
    }
    submit(&work);
    collect(&work);
    for (size_t i = 0; i < BATCH_TASKS; i++) {
        if (!work.is_undefined[i])
            task_check(&tasks[i], work.successes[i]);
    }
}
