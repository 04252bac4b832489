#include "tests/bench/timing.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SAMPLES = 1 << 20
};
#define WARM_UP (30 * MILLISECOND)

void give_up(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

timing timing_start(int64_t at) {
    timing times = {.samples = malloc(MOST_SAMPLES * sizeof(int64_t)), .started_at = at};
    require(times.samples, "out of memory");
    return times;
}

void timing_add(timing *times, int64_t began, int64_t ended) {
    if (ended < times->started_at)
        return;
    size_t place = times->count++;
    if (place >= MOST_SAMPLES)
        place = (size_t)random() % times->count;
    if (place < MOST_SAMPLES)
        times->samples[place] = ended - began;
}

static int compare(const void *first, const void *second) {
    int64_t difference = *(const int64_t *)first - *(const int64_t *)second;
    return (difference > 0) - (difference < 0);
}

void timing_report(timing *times) {
    double seconds = (double)(clock_now() - times->started_at) / SECOND;
    size_t kept = times->count < MOST_SAMPLES ? times->count : MOST_SAMPLES;
    qsort(times->samples, kept, sizeof *times->samples, compare);
    int64_t median = kept ? times->samples[kept / 2] : 0;
    int64_t tail = kept ? times->samples[kept * 99 / 100] : 0;
    printf("{\"count\": %zu, \"rate\": %.1f, \"p50_us\": %.3f, \"p99_us\": %.3f}\n", times->count,
           (double)times->count / seconds, (double)median / MICROSECOND,
           (double)tail / MICROSECOND);
    fflush(stdout);
    free(times->samples);
}

void timing_repeat(void (*operation)(void *context), void *context, double seconds) {
    timing times = timing_start(clock_now() + WARM_UP);
    int64_t end = times.started_at + (int64_t)(seconds * SECOND);
    for (int64_t before = clock_now(); before < end;) {
        operation(context);
        int64_t after = clock_now();
        timing_add(&times, before, after);
        before = after;
    }
    timing_report(&times);
}
