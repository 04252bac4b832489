/* Percentiles, comparisons, and numbers as people read them. */

#include <math.h>
#include <stdlib.h>

#include "client/cli/support/element.h"
#include "client/cli/support/histogram.h"
#include "client/cli/support/terminal.h"
#include "tests/unit/cli/suites.h"

static int ascending(const void *first, const void *second) {
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

START_TEST(percentiles_match_those_of_the_sorted_values) {
    enum {
        COUNT = 1024
    };
    static histogram counted;
    uint64_t values[COUNT];
    uint64_t seed = 7;
    for (int i = 0; i < COUNT; i++) {
        values[i] = ((uint64_t)unit_random(&seed) << 32 | unit_random(&seed)) >> (i % 64);
        histogram_add(&counted, values[i]);
    }
    qsort(values, COUNT, sizeof *values, ascending);
    for (int rank = 1; rank <= COUNT; rank++) {
        double expected = (double)values[rank - 1];
        double found = histogram_percentile(&counted, (double)rank / COUNT);
        ck_assert_msg(fabs(found - expected) <= 0.004 * expected, "%g for %g", found, expected);
    }
}
END_TEST

START_TEST(a_summary_leaves_out_what_is_not_finite) {
    const float values[] = {NAN, -1, INFINITY, 5, 2, -INFINITY};
    element_summary summary = elements_summarise(DTYPE_FLOAT32, values, 6);
    ck_assert(summary.least == -1 && summary.most == 5 && summary.mean == 2);
    ck_assert(summary.place_of_most == 3 && summary.nans == 1 && summary.infinities == 2);
    ck_assert(isnan(elements_summarise(DTYPE_FLOAT32, values, 1).mean));
}
END_TEST

START_TEST(only_equal_infinities_agree) {
    const float found[] = {4, 3, -INFINITY, INFINITY, NAN, 0};
    const float reference[] = {3, 4, -INFINITY, -INFINITY, NAN, INFINITY};
    element_difference difference = elements_compare(DTYPE_FLOAT32, found, reference, 6);
    ck_assert(difference.largest == 1 && difference.relative == 0.25);
    ck_assert_double_eq_tol(difference.cosine, 24.0 / 25, 1e-12);
    ck_assert_uint_eq(difference.not_comparable, 3);
}
END_TEST

START_TEST(zeros_agree_only_with_zeros) {
    const float zeros[] = {0, 0};
    const float other[] = {0, 1e-9F};
    element_difference same = elements_compare(DTYPE_FLOAT32, zeros, zeros, 2);
    ck_assert(same.relative == 0 && same.cosine == 1);
    ck_assert(isinf(elements_compare(DTYPE_FLOAT32, other, zeros, 2).relative));
}
END_TEST

START_TEST(figures_keep_three_digits_across_units) {
    ck_assert_str_eq(format_bytes(999).text, "999 B");
    ck_assert_str_eq(format_bytes(1536 * 1024).text, "1.50 MiB");
    ck_assert_str_eq(format_seconds(95e-6).text, "95.0 us");
    ck_assert_str_eq(format_seconds(999.7e-6).text, "1.00 ms");
    ck_assert_str_eq(format_seconds(9.996).text, "10.0 s");
    ck_assert_str_eq(format_seconds(3 * 3600 + 5 * 60 + 9).text, "3h 5m");
    ck_assert_str_eq(format_count(9999).text, "9999");
    ck_assert_str_eq(format_count(4567890).text, "4.57M");
    ck_assert_str_eq(format_age(-2).text, "0s ago");
    ck_assert_str_eq(format_bar(0.5, 4).text, "[||  ]");
    ck_assert_str_eq(format_bar(1.7, 4).text, "[||||]");
}
END_TEST

START_TEST(text_is_never_cut_inside_a_character) {
    size_t used;
    ck_assert_uint_eq(text_fit("d\xc3\xa9j\xc3\xa0", 2, &used), 3);
    ck_assert_uint_eq(used, 2);
}
END_TEST

void add_figure_tests(TCase *tests) {
    tcase_add_test(tests, percentiles_match_those_of_the_sorted_values);
    tcase_add_test(tests, a_summary_leaves_out_what_is_not_finite);
    tcase_add_test(tests, only_equal_infinities_agree);
    tcase_add_test(tests, zeros_agree_only_with_zeros);
    tcase_add_test(tests, figures_keep_three_digits_across_units);
    tcase_add_test(tests, text_is_never_cut_inside_a_character);
}
