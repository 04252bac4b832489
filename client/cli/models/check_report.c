#include "client/cli/models/check_report.h"

#include <string.h>

#include "client/cli/models/inspect_child.h"
#include "client/cli/models/parts.h"
#include "client/cli/support/terminal.h"

enum {
    MOST_OTHER_PLACES = 6
};

static json_int_t integer_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    return strcmp(report_text(object, key), text) == 0;
}

/* As a compiler has it, so that editors can jump there. A package has no lines. */
static void print_place(const char *file, const json_t *place) {
    printf("%s:", escape(file).text);
    if (integer_of(place, "line"))
        printf("%lld:%lld:", (long long)integer_of(place, "line"),
               (long long)integer_of(place, "column"));
    else if (*report_text(place, "variable"))
        printf(" at %s = %s(...):", report_text(place, "variable"), report_text(place, "op"));
}

static void print_other_places(const json_t *finding) {
    const json_t *places = json_object_get(finding, "places");
    json_int_t others = integer_of(finding, "count") - 1;
    if (others == 0)
        return;
    bool has_lines = integer_of(json_array_get(places, 0), "line") > 0;
    size_t shown = 0;
    printf("  also:");
    while (has_lines && shown < MOST_OTHER_PLACES && shown + 1 < json_array_size(places)) {
        const json_t *place = json_array_get(places, ++shown);
        printf("%s%lld", shown == 1 ? " line " : ", ", (long long)integer_of(place, "line"));
    }
    long long rest = others - (json_int_t)shown;
    if (rest > 0)
        printf("%s %lld more op%s", shown ? " and" : "", rest, plural((double)rest));
    putchar('\n');
}

static double number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static void print_names(const json_t *counts) {
    const char *separator = "";
    for (void *at = json_object_iter((json_t *)counts); at;
         at = json_object_iter_next((json_t *)counts, at)) {
        printf("%s%s", separator, escape(json_object_iter_key(at)).text);
        separator = ", ";
    }
    fputs(*separator ? ": " : "", stdout);
}

static void print_finding(const char *file, const json_t *finding, double all_flops) {
    bool is_note = json_is_true(json_object_get(finding, "harmless"));
    const char *doubt = has_text(finding, "evidence", "disputed") ? ", disputed"
                        : has_text(finding, "evidence", "single") ? ", one report"
                                                                  : "";
    const json_t *place = json_array_get(json_object_get(finding, "places"), 0);
    print_place(file, place);
    printf(" %s%s:%s ", style(stdout, is_note ? STYLE_FAINT : STYLE_WARNING),
           is_note ? "note" : "warning", style(stdout, STYLE_PLAIN));
    if (integer_of(place, "line") || json_object_size(json_object_get(finding, "ops")) > 1)
        print_names(json_object_get(finding, "ops"));
    printf("%s [%s%s]\n", report_text(finding, "message"), report_text(finding, "rule"), doubt);
    if (json_is_true(json_object_get(finding, "on_cpu")) && number_of(finding, "flops") > 0)
        printf("  cost: %.3g%% of the arithmetic is on the CPU\n",
               100 * number_of(finding, "flops") / all_flops);
    printf("  cure: %s\n", report_text(finding, "cure"));
    print_other_places(finding);
}

/* Returns the model's FLOPs. */
static double print_verdict(const json_t *report) {
    const json_t *parts = json_object_get(report, "parts");
    size_t count = json_array_size(parts);
    size_t on_ane = 0;
    double flops = 0;
    for (size_t i = 0; i < count; i++) {
        on_ane += has_text(json_array_get(parts, i), "device", "ane");
        flops += number_of(json_array_get(parts, i), "flops");
    }
    printf("%s%s: ", style(stdout, STYLE_HEADING), report_text(report, "target"));
    if (on_ane == 0 || on_ane == count)
        printf("%s of it runs on the Neural Engine", on_ane ? "all" : "none");
    else
        printf("%s of the arithmetic runs on the Neural Engine, in %zu of %zu parts",
               format_share(number_of(report, "ane_share")).text, on_ane, count);
    printf("%s\n", style(stdout, STYLE_PLAIN));
    if (on_ane > 1)
        printf("Each eval waits for the Neural Engine %zu times.\n", on_ane);
    if (number_of(report, "ane_share_with_fp16") > number_of(report, "ane_share"))
        printf("With --precision fp16, %s would.\n",
               format_share(number_of(report, "ane_share_with_fp16")).text);
    if (json_array_size(json_object_get(report, "cpu_refusals")) > 0)
        puts("But the CPU cannot run some of it, so a load will ask Apple to take it whole.");
    return flops;
}

void check_report_print(const json_t *report) {
    const char *file = report_text(report, "file");
    const char *slash = strrchr(file, '/');
    const json_t *findings = json_object_get(report, "findings");
    const json_t *refusals = json_object_get(report, "cpu_refusals");
    double flops = print_verdict(report);
    putchar('\n');
    parts_print_table(json_object_get(report, "parts"));
    if (json_array_size(findings) + json_array_size(refusals) > 0)
        putchar('\n');
    /* An editor can jump to a line of text, but to nothing in a package. */
    if (slash && strcmp(slash, "/model.mlmodel") == 0)
        file = slash + 1;
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        print_place(file, json_array_get(refusals, i));
        printf(" %swarning:%s %s\n", style(stdout, STYLE_WARNING), style(stdout, STYLE_PLAIN),
               escape(report_text(json_array_get(refusals, i), "message")).text);
    }
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding(file, json_array_get(findings, i), flops);
}
