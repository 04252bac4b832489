#include "daemon/worker/state/board.h"

/* Latencies go into buckets of eight to an octave, counted in units of 64 ns. */
enum {
    UNIT_BITS = 6,
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS
};

void board_add_device_time(board_usage *usage, int64_t time, int64_t now) {
    board_add(&usage->device_time, time);
    /* A long eval is spread over the seconds that it spanned. */
    int64_t start = now - time;
    int64_t oldest = now / SECOND - BOARD_RECENT_SECONDS;
    for (int64_t second = now / SECOND; now > start && second >= oldest && second >= 0; second--) {
        board_tally *tally = &usage->recent[second % (BOARD_RECENT_SECONDS + 1)];
        if (board_get(&tally->key) != second) {
            board_set(&tally->time, 0);
            board_set(&tally->key, second);
        }
        int64_t from = start > second * SECOND ? start : second * SECOND;
        board_add(&tally->time, now - from);
        now = from;
    }
}

int64_t board_recent_time(const board_usage *usage, int64_t now) {
    int64_t time = 0;
    for (size_t i = 0; i <= BOARD_RECENT_SECONDS; i++) {
        if (now / SECOND - board_get(&usage->recent[i].key) <= BOARD_RECENT_SECONDS)
            time += board_get(&usage->recent[i].time);
    }
    return time;
}

int64_t board_recent_window(int64_t now) {
    return BOARD_RECENT_SECONDS * SECOND + now % SECOND;
}

void board_add_latency(board_usage *usage, int64_t latency) {
    uint64_t units = (uint64_t)latency >> UNIT_BITS;
    int octave = units < STEPS ? 0 : 63 - __builtin_clzll(units) - STEP_BITS;
    uint64_t bucket = (uint64_t)octave * STEPS + (units >> octave);
    bucket = bucket < BOARD_LATENCY_BUCKETS ? bucket : BOARD_LATENCY_BUCKETS - 1;
    board_add(&usage->latencies[bucket], 1);
}

static int64_t bucket_middle(int bucket) {
    int octave = bucket < STEPS ? 0 : bucket / STEPS - 1;
    int64_t width = INT64_C(1) << (octave + UNIT_BITS);
    return (bucket - octave * STEPS) * width + width / 2;
}

int64_t board_latency(const board_usage *usage, double fraction) {
    int64_t count = 0;
    for (int i = 0; i < BOARD_LATENCY_BUCKETS; i++)
        count += board_get(&usage->latencies[i]);
    int64_t seen = 0;
    for (int i = 0; i < BOARD_LATENCY_BUCKETS && count > 0; i++) {
        seen += board_get(&usage->latencies[i]);
        if ((double)seen >= fraction * (double)count)
            return bucket_middle(i);
    }
    return 0;
}

/* A newcomer takes over the smallest tally, time and all. So a rival that matters is never lost,
 * however many others come and go. */
void board_add_wait(board_usage *usage, uint32_t rival, int64_t time) {
    board_tally *chosen = &usage->rivals[0];
    for (size_t i = 0; i < BOARD_RIVALS && board_get(&chosen->key) != rival; i++) {
        board_tally *tally = &usage->rivals[i];
        if (board_get(&tally->key) == rival || board_get(&tally->time) < board_get(&chosen->time))
            chosen = tally;
    }
    board_set(&chosen->key, rival);
    board_add(&chosen->time, time);
}

bool board_worst_rival(const board_usage *usage, uint32_t *rival) {
    int64_t longest = 0;
    for (size_t i = 0; i < BOARD_RIVALS; i++) {
        if (board_get(&usage->rivals[i].time) > longest) {
            longest = board_get(&usage->rivals[i].time);
            *rival = (uint32_t)board_get(&usage->rivals[i].key);
        }
    }
    return longest > 0;
}
