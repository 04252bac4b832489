/* aneb check: how much of a model runs on the Neural Engine, and what keeps the rest off. */

#include <stdlib.h>
#include <string.h>

#include "client/cli/models/check_report.h"
#include "client/cli/models/inspect_child.h"
#include "client/cli/models/model.h"
#include "client/cli/support/folder.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/terminal.h"

static const command_option target_option = {
    .name = "target",
    .value = "TARGET",
    .help = "Such as m2-macos14 (default: this machine's)",
    .is_valid = importer_is_target,
};

static const command_option min_share_option = {
    .name = "min-share",
    .value = "X",
    .help = "Exit 1 if less than X, from 0 to 1, is on the ANE",
    .most = 1,
};

static const command_option emit_option = {
    .name = "emit",
    .value = "DIR",
    .help = "Write each part as a model, in a new folder",
};

/* Free it. NULL leaves the importer's default. */
static char *target_argument(const command_line *line) {
    const char *given = option_text(line, &target_option);
    return given ? format_string("--target=%s", given) : importer_own_target();
}

static bool ask_importer(const command_line *line, const char *target, bool halves,
                         const char *emit_folder, json_t **out, error_info *error) {
    char *emit = emit_folder ? format_string("--emit=%s", emit_folder) : NULL;
    const char *given[] = {target, halves ? "--fp16" : NULL, emit};
    const char *arguments[sizeof given / sizeof *given + 1] = {0};
    for (size_t i = 0, count = 0; i < sizeof given / sizeof *given; i++) {
        if (given[i])
            arguments[count++] = given[i];
    }
    bool has_answered = importer_report(line, "check", arguments, out, error);
    free(emit);
    return has_answered;
}

static bool has_rule(const json_t *report, const char *rule) {
    const json_t *findings = json_object_get(report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (strcmp(report_text(json_array_get(findings, i), "rule"), rule) == 0)
            return true;
    }
    return false;
}

/* The cure for float32 is tried before it is offered. */
static json_t *share_with_fp16(const command_line *line, const char *target, const json_t *report) {
    json_t *other;
    error_info ignored;
    if (option_choice(line, &precision_option) != 0 || !has_rule(report, "fp32") ||
        !ask_importer(line, target, true, NULL, &other, &ignored))
        return json_null();
    json_t *share = json_incref(json_object_get(other, "ane_share"));
    json_decref(other);
    return share;
}

/* The names of the ops that go to the CPU: on evidence beyond doubt, or else with some. */
static json_t *list_refused(const json_t *findings, bool confirmed, const json_t *left_out) {
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (json_is_true(json_object_get(finding, "on_cpu")) &&
            strcmp(report_text(finding, "rule"), "small-part") != 0 &&
            (strcmp(report_text(finding, "evidence"), "confirmed") == 0) == confirmed)
            json_object_update(names, json_object_get(finding, "ops"));
    }
    for (size_t i = 0; i < json_array_size(left_out); i++)
        json_object_del(names, json_string_value(json_array_get(left_out, i)));
    json_t *list = json_array();
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        json_array_append_new(list, json_string(json_object_iter_key(at)));
    json_decref(names);
    return list;
}

static bool make_report(const command_line *line, json_t **out, error_info *error) {
    const char *folder = option_text(line, &emit_option);
    if (folder && !folder_make_empty(folder, error))
        return false;
    char *target = target_argument(line);
    bool is_made =
        ask_importer(line, target, option_choice(line, &precision_option) != 0, folder, out, error);
    if (is_made) {
        const json_t *findings = json_object_get(*out, "findings");
        json_t *blocking = list_refused(findings, true, NULL);
        json_object_set_new(*out, "doubtful_ops", list_refused(findings, false, blocking));
        json_object_set_new(*out, "blocking_ops", blocking);
        json_object_set_new(*out, "ane_share_with_fp16", share_with_fp16(line, target, *out));
    }
    free(target);
    return is_made;
}

static int check(const command_line *line) {
    error_info error;
    json_t *report;
    if (!make_report(line, &report, &error))
        return report_error(&error);
    double share = json_number_value(json_object_get(report, "ane_share"));
    double least = option_number(line, &min_share_option, 0);
    report_show(line, report, check_report_print);
    if (share >= least)
        return EXIT_DONE;
    error_set(&error, CODE_REFUSED,
              "%s of the arithmetic is on the ANE, and --min-share asks for %g%%",
              format_share(share).text, 100 * least);
    fflush(stdout);
    return report_error(&error);
}

const command check_command = {
    .name = "check",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Say what of a model runs on the Neural Engine, and why not more",
    .details = "It plans the model as a load with device auto would, for any target and on any\n"
               "machine. Each cause has its line and a cure. A path needs neither a daemon nor\n"
               "the model's weight files. The probed targets are m2-macos14, m2-macos27 and\n"
               "m4-macos27. Any of m1 to m5 goes with macos13, 14, 15, 26 or 27, and then\n"
               "takes only what all its probed neighbours do.\n",
    .options = {&target_option, &precision_option, &min_share_option, &emit_option,
                &function_option, &shape_option, &optimize_option},
    .run = check,
};
