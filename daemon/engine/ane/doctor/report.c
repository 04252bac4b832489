#include "daemon/engine/ane/doctor/report.h"

#include "daemon/os/json.h" /* Ahead of the type `object`, whose name it uses. */

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/ane/api.h"
#include "daemon/engine/ane/device.h"
#include "daemon/engine/ane/doctor/probe.h"
#include "daemon/engine/ane/engine.h"
#include "daemon/engine/ane/self_test.h"
#include "daemon/os/memory.h"
#include "proto/system/framework.h"
#include "proto/system/iosurface.h"

#define CLASS_PREFIX "_ANE"

enum {
    EXIT_USAGE = 2
};

static void print_line(json_t *line) {
    json_dumpf(require_memory(line), stdout, JSON_COMPACT);
    json_decref(line);
    putchar('\n');
    fflush(stdout);
}

/* Returns `passed`. A failure's detail is its error, which ends in the cure. */
static bool finding(const char *check, bool passed, const char *detail, const error_info *error) {
    print_line(json_pack("{ss sb so}", "check", check, "passed", passed, "detail",
                         json_text(passed ? detail : error->message)));
    return passed;
}

/* Without a route's method there is still the other route, which the self-test will try. */
static bool check_method(api_method method) {
    char name[API_NAME_SIZE];
    error_info error;
    bool is_there = api_check(method, &error);
    api_need need = api_need_of(method);
    if (is_there || need == NEEDED_ALWAYS)
        return finding("selector", is_there, api_name(method, name), &error);
    if (need == NEEDED_FOR_LABELS)
        error_set(&error, error.code, "%s is not there, and not needed", api_name(method, name));
    print_line(json_pack("{ss sb ss ss}", "check", "selector", "passed", true, "detail",
                         error.message, "verdict",
                         need == NEEDED_FOR_LABELS ? "skipped" : "warning"));
    return true;
}

static bool check_methods(void) {
    bool all_passed = true;
    for (api_method method = 0; method < API_METHOD_COUNT; method++)
        all_passed &= check_method(method);
    return all_passed;
}

static bool check_device(void) {
    error_info error;
    if (!finding("chip", device_open(&error), this_device.chip, &error))
        return false;
    char cores[sizeof "4294967295"];
    snprintf(cores, sizeof cores, "%u", this_device.cores);
    finding("os_build", true, this_device.os_build, &error);
    finding("target", true, this_device.target, &error);
    return finding("cores", true, this_device.cores ? cores : "unknown", &error);
}

static bool check_arithmetic(const char *folder, bool in_memory) {
    engine_options options = {.in_memory = in_memory, .scratch_folder = folder};
    engine_info info;
    error_info error;
    bool opened = ane_engine.open(&options, &info, &error);
    char detail[ERROR_MESSAGE_SIZE];
    snprintf(detail, sizeof detail, "right answers by the %s route",
             opened ? ane_route_name() : "");
    if (!finding("self_test", opened, detail, &error))
        return false;
    bool agree =
        cpu_engine.open(&options, &info, &error) && self_test_against(&cpu_engine, folder, &error);
    return finding("eval", agree, "2 inputs and 3 outputs, 21 wide, agree with the CPU", &error);
}

static bool report_engine(const char *folder, bool in_memory) {
    error_info error;
    const char *whose = frameworks_are_apples ? "Apple's" : "a stand-in, not Apple's";
    return finding("framework", api_open(&error), whose, &error) && check_methods() &&
           check_device() && check_arithmetic(folder, in_memory);
}

/* The surface's first bytes hold its own ID, which shows that the memory is really shared. */
static bool report_lookup(const char *id) {
    iosurface surface;
    error_info error;
    bool found = iosurface_lookup(strtoul(id, NULL, 10), &surface, &error);
    if (found) {
        iosurface_lock(&surface, true);
        if (memcmp(surface.base, &surface.id, sizeof surface.id) != 0)
            found = FAIL(&error, CODE_DEVICE,
                         "IOSurface %" PRIu32
                         " holds other bytes in a second process; use surfaces of kind shm",
                         surface.id);
        iosurface_unlock(&surface, true);
    }
    iosurface_release(&surface);
    return finding("iosurface", found, "a second process finds a global surface by its ID", &error);
}

static int compare_names(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* Appends, sorted, entries such as "+hasANE B16@0:8". */
static void list_methods(object class, char kind, json_t *list) {
    unsigned count = 0;
    void **methods = runtime.copy_methods(class, &count);
    char **entries = allocate_array(count, sizeof *entries);
    for (unsigned i = 0; i < count; i++) {
        const char *encoding = runtime.method_encoding(methods[i]);
        entries[i] = format_string("%c%s %s", kind,
                                   runtime.selector_name(runtime.method_selector(methods[i])),
                                   encoding ? encoding : "?");
    }
    qsort(entries, count, sizeof *entries, compare_names);
    for (unsigned i = 0; i < count; i++) {
        json_array_append_new(list, json_string(entries[i]));
        free(entries[i]);
    }
    free(entries);
    free(methods);
}

static void print_class(const char *name) {
    json_t *methods = require_memory(json_array());
    list_methods(runtime.find_metaclass(name), '+', methods);
    list_methods(runtime.find_class(name), '-', methods);
    print_line(json_pack("{ss so}", "class", name, "methods", methods));
}

static bool report_api(void) {
    error_info error;
    if (!api_open(&error))
        return finding("framework", false, NULL, &error);
    int capacity = runtime.list_classes(NULL, 0);
    object *classes = allocate_array(capacity, sizeof *classes);
    const char **names = allocate_array(capacity, sizeof *names);
    int total = runtime.list_classes(classes, capacity);
    size_t count = 0;
    for (int i = 0; i < total && i < capacity; i++) {
        const char *name = runtime.class_name(classes[i]);
        if (strncmp(name, CLASS_PREFIX, strlen(CLASS_PREFIX)) == 0)
            names[count++] = name;
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        print_class(names[i]);
    free(names);
    free(classes);
    return true;
}

/* Of the ops that are named, or else of all. NULL ends the list, and the names. */
static const probe **choose_probes(char **names) {
    const probe **chosen = allocate_array(probe_count + 1, sizeof *chosen);
    for (size_t i = 0, count = 0; i < probe_count; i++) {
        bool is_wanted = !names[0];
        for (char **name = names; *name; name++)
            is_wanted |= strcmp(*name, probes[i].name) == 0;
        if (is_wanted)
            chosen[count++] = &probes[i];
    }
    return chosen;
}

static bool check_names(char **names, error_info *error) {
    for (; *names; names++) {
        size_t i = 0;
        while (i < probe_count && strcmp(*names, probes[i].name) != 0)
            i++;
        if (i == probe_count)
            return FAIL(error, CODE_NOT_FOUND,
                        "there is no probe of `%s`; name an op as MIL does, such as gelu", *names);
    }
    return true;
}

/* Returns how many there are. */
static size_t announce_probes(const probe **chosen, const engine_info *info) {
    json_t *list = require_memory(json_array());
    size_t count = 0;
    for (; chosen[count]; count++)
        json_array_append_new(
            list, json_pack("{ss ss?}", "op", chosen[count]->name, "form", chosen[count]->form));
    print_line(json_pack("{ss ss ss sb so}", "target", info->target, "chip", info->chip, "os_build",
                         info->os_build, "standin", info->is_standin, "probes", list));
    return count;
}

/* The operands are as report.h lists them. */
static bool report_ops(char **operands) {
    const char *folder = operands[1];
    size_t first = strtoul(operands[2], NULL, 10);
    bool is_paced = strcmp(operands[3], "paced") == 0;
    char **names = operands + 4;
    engine_options options = {strcmp(operands[0], "in-memory") == 0, folder};
    engine_info info;
    error_info error;
    if (!check_names(names, &error) || !cpu_engine.open(&options, &info, &error) ||
        !ane_engine.open(&options, &info, &error))
        return finding("ops", false, NULL, &error);
    const probe **chosen = choose_probes(names);
    size_t count = announce_probes(chosen, &info);
    for (size_t i = first; i < count; i++) {
        probe_result result;
        probe_run(chosen[i], folder, &result);
        print_line(json_pack("{ss so}", "verdict", result.verdict, "note", json_text(result.note)));
        if (strcmp(result.verdict, "unknown") == 0 ||
            (is_paced && strcmp(result.verdict, "no") == 0))
            break;
    }
    free(chosen);
    return true;
}

static bool report_target(void) {
    error_info error;
    return device_open(&error) && puts(this_device.target) >= 0;
}

int ane_report(int count, char **arguments) {
    if (count == 2 && strcmp(arguments[0], "engine") == 0)
        return !report_engine(arguments[1], false);
    if (count == 2 && strcmp(arguments[0], "in-memory") == 0)
        return !report_engine(arguments[1], true);
    if (count == 2 && strcmp(arguments[0], "lookup") == 0)
        return !report_lookup(arguments[1]);
    if (count == 1 && strcmp(arguments[0], "api") == 0)
        return !report_api();
    if (count >= 5 && strcmp(arguments[0], "ops") == 0)
        return !report_ops(arguments + 1);
    if (count == 1 && strcmp(arguments[0], "target") == 0)
        return !report_target();
    fputs("aneb-worker: --report is for `aneb doctor` of the same release\n", stderr);
    return EXIT_USAGE;
}
