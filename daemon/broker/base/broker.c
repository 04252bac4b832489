#include "daemon/broker/base/broker.h"

broker_state broker;

void timer_start(uv_timer_t *timer, uv_timer_cb callback, int64_t time, bool repeats) {
    uint64_t milliseconds = (uint64_t)((time + MILLISECOND - 1) / MILLISECOND);
    uv_timer_start(timer, callback, milliseconds, repeats ? milliseconds : 0);
}
