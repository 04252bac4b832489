#include "daemon/worker/meter.h"

#include <pthread.h>

#include "daemon/os/power.h"
#include "daemon/os/process.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool is_requested;

static void await_request(void) {
    pthread_mutex_lock(&lock);
    while (!is_requested)
        pthread_cond_wait(&changed, &lock);
    is_requested = false;
    pthread_mutex_unlock(&lock);
}

static void *run_meter(void *argument) {
    board *notices = argument;
    int64_t read_at = 0;
    double last_joules = 0;
    for (;;) {
        await_request();
        double joules;
        if (!power_ane_joules(&joules))
            continue;
        int64_t now = clock_now();
        if (read_at) {
            double watts = (joules - last_joules) * SECOND / (double)(now - read_at);
            board_set(&notices->microwatts, (int64_t)(watts * 1e6));
            board_set(&notices->has_power, watts >= 0);
        }
        last_joules = joules;
        read_at = now;
    }
    return NULL;
}

void meter_request(board *notices) {
    static bool has_started;
    if (!has_started)
        thread_start(run_meter, notices);
    has_started = true;
    pthread_mutex_lock(&lock);
    is_requested = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}
