#include "proto/system/spinner.h"

enum {
    CLOCK_READS = 8
};

/* sched_yield() would drop the thread to the lowest priority for up to 10 ms. A Mac has cores to
 * spare for the awaited thread, so this keeps its own, and only stays off shared memory a moment.
 */
void spinner_pause(void) {
    for (int i = 0; i < CLOCK_READS; i++)
        clock_now();
}
