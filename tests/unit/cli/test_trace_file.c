#include "client/cli/daemon/trace_file.h"
#include "tests/unit/cli/suites.h"

static void add_eval(trace_file *trace, uint64_t start_ns, uint64_t duration_ns) {
    Aneb__TraceEvent event = ANEB__TRACE_EVENT__INIT;
    event.device = ANEB__DEVICE__DEVICE_ANE;
    event.app = "indexer";
    event.start_ns = start_ns;
    event.duration_ns = duration_ns;
    trace_file_add(trace, &event);
}

/* Perfetto drops a slice that overlaps another on its track without lying inside it. */
START_TEST(evals_that_overlap_get_tracks_of_their_own) {
    FILE *file = tmpfile();
    trace_file trace;
    trace_file_begin(&trace, file);
    add_eval(&trace, 1000, 2000);
    add_eval(&trace, 2000, 2000);
    add_eval(&trace, 3000, 500);
    trace_file_end(&trace, 0);
    rewind(file);
    json_t *whole = json_loadf(file, 0, NULL);
    fclose(file);
    json_int_t tracks[3] = {0};
    size_t count = 0;
    const json_t *records = json_object_get(whole, "traceEvents");
    for (size_t i = 0; i < json_array_size(records) && count < 3; i++) {
        const json_t *record = json_array_get(records, i);
        if (json_object_get(record, "dur"))
            tracks[count++] = json_integer_value(json_object_get(record, "tid"));
    }
    ck_assert_uint_eq(count, 3);
    ck_assert_int_ne(tracks[0], tracks[1]);
    ck_assert_int_eq(tracks[0], tracks[2]);
    json_decref(whole);
}
END_TEST

void add_trace_file_tests(TCase *tests) {
    tcase_add_test(tests, evals_that_overlap_get_tracks_of_their_own);
}
