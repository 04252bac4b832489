/* aneb check: what in a model the Neural Engine is known to refuse, or to get wrong. */

#include <string.h>

#include "client/cli/models/inspect_child.h"
#include "client/cli/models/model.h"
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

static void print_finding(const char *file, const json_t *finding) {
    bool is_note = has_text(finding, "effect", "handled");
    const char *doubt = has_text(finding, "evidence", "disputed") ? ", disputed"
                        : has_text(finding, "evidence", "single") ? ", one report"
                                                                  : "";
    print_place(file, json_array_get(json_object_get(finding, "places"), 0));
    printf(" %s%s:%s %s [%s%s]\n", style(stdout, is_note ? STYLE_FAINT : STYLE_WARNING),
           is_note ? "note" : "warning", style(stdout, STYLE_PLAIN),
           report_text(finding, "message"), report_text(finding, "rule"), doubt);
    printf("  cure: %s\n", report_text(finding, "cure"));
    print_other_places(finding);
}

/* The names of the ops that the ANE is said to refuse: beyond doubt, or else with some. */
static json_t *list_refused(const json_t *findings, bool confirmed, const json_t *left_out) {
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (has_text(finding, "effect", "refused") &&
            has_text(finding, "evidence", "confirmed") == confirmed)
            json_object_update(names, json_object_get(finding, "ops"));
    }
    json_object_del(names, "const");
    for (size_t i = 0; i < json_array_size(left_out); i++)
        json_object_del(names, json_string_value(json_array_get(left_out, i)));
    json_t *list = json_array();
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        json_array_append_new(list, json_string(json_object_iter_key(at)));
    json_decref(names);
    return list;
}

static void print_names(const char *label, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s", i ? ", " : label, json_string_value(json_array_get(names, i)));
    if (json_array_size(names) > 0)
        putchar('\n');
}

static void print_report(const json_t *report) {
    const char *file = report_text(report, "file");
    const json_t *findings = json_object_get(report, "findings");
    const json_t *refusals = json_object_get(report, "cpu_refusals");
    const json_t *blocking = json_object_get(report, "blocking_ops");
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding(file, json_array_get(findings, i));
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        print_place(file, json_array_get(refusals, i));
        printf(" %swarning:%s %s\n", style(stdout, STYLE_WARNING), style(stdout, STYLE_PLAIN),
               escape(report_text(json_array_get(refusals, i), "message")).text);
    }
    if (json_array_size(findings) + json_array_size(refusals) > 0)
        putchar('\n');
    if (json_array_size(blocking) == 0)
        puts("ANE: no op is known to keep it off; Apple's compiler decides");
    print_names("ANE: kept off it by ", blocking);
    print_names("ANE: in doubt: ", json_object_get(report, "doubtful_ops"));
    puts(json_array_size(refusals) ? "CPU: cannot run it" : "CPU: has all of its ops");
}

static int check(const command_line *line) {
    error_info error;
    json_t *report;
    if (!importer_report(line, "check", &report, &error))
        return report_error(&error);
    const json_t *findings = json_object_get(report, "findings");
    json_t *blocking = list_refused(findings, true, NULL);
    json_object_set_new(report, "doubtful_ops", list_refused(findings, false, blocking));
    json_object_set_new(report, "blocking_ops", blocking);
    return report_show(line, report, print_report);
}

const command check_command = {
    .name = "check",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Warn of what the Neural Engine refuses or gets wrong in a model",
    .details = "Each warning has its line and a cure. They rest on other projects' reports, and\n"
               "those that rest on one, or are disputed, say so. It exits 1 only if the model is\n"
               "invalid. A path needs neither a daemon nor the model's weight files.\n",
    .options = {&function_option, &shape_option, &optimize_option},
    .run = check,
};
