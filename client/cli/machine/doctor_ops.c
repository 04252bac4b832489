#include "client/cli/machine/doctor_ops.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/support/command.h"
#include "client/cli/support/folder.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"
#include "proto/probe_results.h"
#include "proto/system/places.h"

#define MIXED "some"

static bool has_verdict(const json_t *entry, const char *verdict) {
    return strcmp(member_text(entry, "verdict"), verdict) == 0;
}

/* The daemon that is running may have been given another folder than this user's default. */
static bool find_cache(char folder[PATH_MAX], error_info *error) {
    aneb_client *client = NULL;
    json_t *status = observer_open(false, &client, error) ? observer_status(client, error) : NULL;
    bool found =
        places_cache(member_text(json_object_get(status, "cache"), "folder"), folder, error);
    json_decref(status);
    if (client)
        aneb_disconnect(client);
    return found;
}

/* Two runs would take each other's files for their own. Returns the descriptor, or -1. */
static int lock_folder(const char *folder, error_info *error) {
    if (!folder_make(folder, S_IRWXU, error))
        return -1;
    int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return descriptor;
    if (errno == EWOULDBLOCK)
        error_set(error, CODE_BUSY, "another `aneb doctor --ops` is running; wait for it to end");
    else
        (void)FAIL_SYSTEM(error, "cannot lock %s", folder);
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

/* One op, from the probes of its forms. The note tells them apart if any has something to say. */
static json_t *merge_forms(const json_t *probes, size_t first, size_t end) {
    const json_t *leader = json_array_get(probes, first);
    const char *verdict = member_text(leader, "verdict");
    bool is_alike = true;
    char *forms = format_string("%s", "");
    for (size_t i = first; i < end; i++) {
        const json_t *probe = json_array_get(probes, i);
        char *longer = format_string("%s%s%s: %s", forms, i > first ? ", " : "",
                                     member_text(probe, "form"), member_text(probe, "verdict"));
        free(forms);
        forms = longer;
        is_alike &= has_verdict(probe, member_text(leader, "verdict"));
        if (!is_alike && strcmp(verdict, PROBE_UNKNOWN) != 0)
            verdict = has_verdict(probe, PROBE_UNKNOWN) ? PROBE_UNKNOWN : MIXED;
    }
    json_t *op = json_pack("{ss ss ss}", "name", member_text(leader, "op"), "verdict", verdict,
                           "note", is_alike ? member_text(leader, "note") : forms);
    free(forms);
    return require_memory(op);
}

static json_t *list_ops(const json_t *probes) {
    json_t *ops = require_memory(json_array());
    for (size_t first = 0, end = 0; first < json_array_size(probes); first = end) {
        const char *name = member_text(json_array_get(probes, first), "op");
        while (strcmp(member_text(json_array_get(probes, end), "op"), name) == 0)
            end++;
        json_array_append_new(ops, merge_forms(probes, first, end));
    }
    return ops;
}

/* Results that no daemon has taken in yet stay, ahead of the new ones, which override them. */
static void copy_earlier_results(const char *path, const char *platform, FILE *out) {
    FILE *earlier = fopen(path, "re");
    if (!earlier)
        return;
    char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, earlier) > 0 && strcmp(line, platform) == 0) {
        while (getline(&line, &capacity, earlier) > 0)
            fputs(line, out);
    }
    free(line);
    fclose(earlier);
}

static void write_results(const char *path, const json_t *report, const json_t *ops, FILE *out) {
    char *platform =
        format_string("%s %s\n", member_text(report, "chip"), member_text(report, "os_build"));
    fputs(platform, out);
    copy_earlier_results(path, platform, out);
    free(platform);
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        if (!has_verdict(op, MIXED) && !has_verdict(op, PROBE_UNKNOWN))
            fprintf(out, "%s\t%s\n", member_text(op, "name"), member_text(op, "verdict"));
    }
}

static bool save(const char *cache, const json_t *report, const json_t *ops, error_info *error) {
    char *path = format_string("%s/" PROBE_RESULTS_FILE, cache);
    char *draft = format_string("%s.new", path);
    FILE *file = fopen(draft, "we");
    if (file)
        write_results(path, report, ops, file);
    bool saved = (file && fclose(file) == 0 && rename(draft, path) == 0) ||
                 FAIL_SYSTEM(error, "cannot write %s", path);
    free(draft);
    free(path);
    return saved;
}

static void print_column(const json_t *report, const json_t *ops) {
    if (member_flag(report, "standin"))
        print_notice(STYLE_FAINT, "note", "these are the verdicts of a " STANDIN_LABEL);
    printf("op\t%s\tnote\n", member_text(report, "target"));
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        printf("%s\t%s\t%s\n", member_text(op, "name"), member_text(op, "verdict"),
               escape(member_text(op, "note")).text);
    }
}

static bool check_answered(const json_t *ops, error_info *error) {
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        if (has_verdict(op, PROBE_UNKNOWN))
            return FAIL(error, CODE_DEVICE,
                        "not every op got an answer; try again with `aneb doctor --ops %s`",
                        member_text(op, "name"));
    }
    return true;
}

static bool publish(const char *cache, const json_t *report, bool as_json, error_info *error) {
    json_t *ops = list_ops(json_object_get(report, "probes"));
    if (as_json)
        print_json(json_pack("{ss ss ss ss sb sO}", "version", ANEB_RELEASE, "target",
                             member_text(report, "target"), "chip", member_text(report, "chip"),
                             "os_build", member_text(report, "os_build"), "standin",
                             member_flag(report, "standin"), "ops", ops));
    else
        print_column(report, ops);
    bool is_whole = save(cache, report, ops, error) && check_answered(ops, error);
    json_decref(ops);
    return is_whole;
}

int doctor_ops(probe_settings settings, bool as_json) {
    char cache[PATH_MAX];
    error_info error;
    if (!find_cache(cache, &error))
        return report_error(&error);
    char *folder = format_string("%s/" PROBE_FOLDER, cache);
    settings.folder = folder;
    int lock = lock_folder(folder, &error);
    json_t *report = lock >= 0 ? probes_run(&settings, &error) : NULL;
    bool is_done = report && publish(cache, report, as_json, &error);
    json_decref(report);
    if (lock >= 0)
        close(lock);
    free(folder);
    return is_done ? EXIT_DONE : report_error(&error);
}
