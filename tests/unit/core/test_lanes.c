/* Real producers against the worker's real dispatch threads, in one process and on the same
 * addresses, so that ThreadSanitizer sees both sides of a lane. The engine adds one to a plain
 * number, which only the lane's ordering hands back and forth. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/os/memory.h"
#include "daemon/worker/dispatch.h"
#include "daemon/worker/interface.h"
#include "daemon/worker/lane.h"
#include "proto/lane.h"
#include "proto/system/shm.h"
#include "proto/system/socket.h"
#include "tests/unit/unit.h"

enum {
    PRODUCERS = 4,
    EVALS = 4000,
    PLAN = 1,
    STEPS = 2
};

typedef struct {
    lane_producer lane;
    uint64_t seed;
    uint64_t steps_run; /* Written by the engine. */
    uint64_t succeeded;
    uint64_t skipped;
    const char *fault;
} producer;

static bool count_step(engine_binding *binding, error_info *error) {
    (void)error;
    ((producer *)binding)->steps_run++;
    return true;
}

static const engine counting_engine = {.name = "counting", .eval = count_step};
static program loaded = {.references = 1, .state = PROGRAM_LOADED};

static void start_worker(unsigned concurrency) {
    error_info error;
    worker.engine = &counting_engine;
    worker.device.concurrency = concurrency;
    worker.board = allocate(sizeof *worker.board);
    ck_assert(dispatch_start(&error));
}

static void attach(producer *self, uint32_t session_id) {
    int memory;
    int ends[2];
    error_info error;
    ck_assert(shm_create(sizeof(lane_memory), &memory, &error) && socket_pair(ends, &error));
    plan *steps = allocate(sizeof *steps + STEPS * sizeof(step));
    *steps = (plan){.references = 1, .step_count = STEPS};
    for (size_t i = 0; i < STEPS; i++)
        steps->steps[i] = (step){.program = &loaded, .binding = (engine_binding *)self};
    Aneb__SetLane set = ANEB__SET_LANE__INIT;
    set.session = session_id;
    set.app = session_id;
    set.weight = session_id;
    worker_lock();
    table_put(&worker.plans, plan_key(session_id, PLAN), steps);
    lane_set(&set, memory, &ends[0]);
    self->lane = (lane_producer){.memory = ((lane *)table_find(&worker.lanes, session_id))->memory,
                                 .doorbell = ends[1]};
    dispatch_wake();
    worker_unlock();
    close(memory);
}

/* A lost wake-up on either side hangs here, until the test's time runs out. */
static lane_result await_result(producer *self) {
    lane_result result;
    while (!lane_collect(&self->lane, &result)) {
        bool spun = unit_random(&self->seed) % 2 && lane_spin(&self->lane);
        if (!spun && lane_arm(&self->lane)) {
            poll(&(struct pollfd){.fd = self->lane.doorbell, .events = POLLIN}, 1, -1);
            lane_drain(self->lane.doorbell);
        }
    }
    return result;
}

static void run_batch(producer *self, uint64_t first, uint64_t count) {
    for (uint64_t tag = first; tag < first + count; tag++) {
        if (!lane_submit(&self->lane, PLAN, tag, 0))
            self->fault = "the lane was full too soon";
        if (unit_random(&self->seed) % 8 == 0)
            lane_cancel(&self->lane, tag);
    }
    if (count == LANE_DEPTH && lane_submit(&self->lane, PLAN, 0, 0))
        self->fault = "a full lane took one more";
    for (uint64_t tag = first; tag < first + count; tag++) {
        lane_result result = await_result(self);
        if (result.tag != tag)
            self->fault = "results came out of order";
        self->succeeded += result.code == CODE_OK;
        self->skipped += result.code == CODE_CANCELLED;
    }
    if (self->steps_run != STEPS * self->succeeded)
        self->fault = "an eval ran twice, in part, or though it was cancelled";
}

static void *produce(void *context) {
    producer *self = context;
    for (uint64_t done = 0; done < EVALS && !self->fault;) {
        uint32_t dice = unit_random(&self->seed) % 100;
        uint64_t count = dice == 0 ? LANE_DEPTH : dice < 80 ? 1 : dice % 16 + 1;
        count = count < EVALS - done ? count : EVALS - done;
        run_batch(self, done, count);
        done += count;
        if (dice % 10 == 1) /* Around the moment at which the worker goes to sleep. */
            usleep(unit_random(&self->seed) % 100);
    }
    return NULL;
}

START_TEST(each_eval_completes_once_and_in_order) {
    static producer producers[PRODUCERS];
    pthread_t threads[PRODUCERS];
    size_t count = _i < 2 ? 1 : PRODUCERS;
    start_worker(1 + _i % 2);
    for (size_t i = 0; i < count; i++) {
        producers[i].seed = (uint64_t)_i * PRODUCERS + i;
        attach(&producers[i], (uint32_t)i + 1);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, produce, &producers[i]), 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_msg(!producers[i].fault, "%s", producers[i].fault);
        ck_assert_uint_eq(producers[i].succeeded + producers[i].skipped, EVALS);
        ck_assert_uint_gt(producers[i].succeeded, EVALS / 2);
    }
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_eval_completes_once_and_in_order, 0, 6);
}
