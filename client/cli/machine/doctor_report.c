/* The checks that `aneb-worker --report` makes, in a process that may crash or hang for it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "client/cli/machine/doctor_checks.h"
#include "client/cli/support/child.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/sibling.h"
#include "client/cli/support/terminal.h"
#include "proto/probe_results.h"
#include "proto/system/clock.h"
#include "proto/system/framework.h"
#include "proto/system/iosurface.h"
#include "proto/system/places.h"

#define REPORT_LIMIT (REPORT_SECONDS * SECOND)

/* Frameworks print lines of their own, which are passed over. */
static void read_lines(const char *output, json_t *lines) {
    while (*output) {
        size_t length = strcspn(output, "\n");
        json_t *line = json_loadb(output, length, 0, NULL);
        if (json_is_object(line))
            json_array_append(lines, line);
        json_decref(line);
        output += length + (output[length] != '\0');
    }
}

static bool ends_in_failure(const json_t *lines) {
    bool failed = false;
    for (size_t i = 0; i < json_array_size(lines); i++)
        failed |= json_is_false(json_object_get(json_array_get(lines, i), "passed"));
    return failed;
}

static bool check_ending(const child_result *result, int64_t limit, const json_t *lines,
                         error_info *error) {
    if (result->timed_out)
        return FAIL(error, CODE_TIMEOUT,
                    "Apple's framework did not answer in %s; quit apps that are compiling "
                    "models, or restart the Mac",
                    format_seconds((double)limit / SECOND).text);
    if (WIFSIGNALED(result->status))
        return FAIL(error, CODE_DEVICE,
                    "aneb-worker crashed in Apple's framework (%s); please report this with the "
                    "output of `aneb doctor --api`",
                    strsignal(WTERMSIG(result->status)));
    return result->status == 0 || ends_in_failure(lines) ||
           FAIL(error, CODE_INTERNAL, "aneb-worker failed (%.*s); install aneb again",
                (int)strcspn(result->output, "\n"), result->output);
}

bool report_run(const char *const *operands, int64_t limit, json_t *lines, error_info *error) {
    char worker[PATH_MAX];
    if (!sibling_find("aneb-worker", worker, error))
        return false;
    size_t count = 0;
    while (operands[count])
        count++;
    const char **arguments = allocate_array(2 + count + 1, sizeof *arguments);
    arguments[0] = worker;
    arguments[1] = "--report";
    memcpy(arguments + 2, operands, count * sizeof *operands);
    child_result result;
    bool has_started = child_run(arguments, limit, &result, error);
    free(arguments);
    if (!has_started)
        return false;
    read_lines(result.output, lines);
    bool has_ended = check_ending(&result, limit, lines, error);
    free(result.output);
    return has_ended;
}

/* Returns whether it ran to its end with every check passed. */
static bool add_report(json_t *findings, const char *name, const char *kind, const char *operand) {
    json_t *lines = require_memory(json_array());
    error_info error;
    bool has_ended = report_run((const char *[]){kind, operand, NULL}, REPORT_LIMIT, lines, &error);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *check;
        const char *detail;
        const char *verdict = VERDICT_OK;
        int passed;
        if (json_unpack(json_array_get(lines, i), "{ss sb ss s?s}", "check", &check, "passed",
                        &passed, "detail", &detail, "verdict", &verdict) != 0)
            continue;
        /* It is no fault in another kind of machine that it is not a Mac. */
        bool is_excused = !frameworks_are_apples && strcmp(check, "framework") == 0;
        if (!passed)
            verdict = is_excused ? VERDICT_SKIPPED : VERDICT_FAILED;
        finding_add(findings, check, verdict, detail);
    }
    if (!has_ended)
        finding_add(findings, name, VERDICT_FAILED, error.message);
    bool passed = has_ended && !ends_in_failure(lines);
    json_decref(lines);
    return passed;
}

/* The programs lie in the cache folder, which shows that Apple's services can read there. */
bool check_engine(json_t *findings, bool in_memory) {
    char cache[PATH_MAX];
    error_info error;
    if (!places_cache(NULL, cache, &error))
        return false;
    char *folder = format_string("%s/" PROBE_FOLDER, cache);
    bool is_usable = add_report(findings, "engine", in_memory ? "in-memory" : "engine", folder);
    free(folder);
    return is_usable;
}

void check_iosurface(json_t *findings) {
    iosurface surface;
    error_info error;
    if (!frameworks_are_apples && !iosurface_available()) {
        finding_add(findings, "iosurface", VERDICT_SKIPPED, "IOSurface exists only on a Mac");
        return;
    }
    if (!iosurface_create(sizeof surface.id, true, &surface, &error)) {
        finding_add(findings, "iosurface", VERDICT_FAILED, error.message);
        return;
    }
    iosurface_lock(&surface, false);
    memcpy(surface.base, &surface.id, sizeof surface.id);
    iosurface_unlock(&surface, false);
    char *id = format_string("%" PRIu32, surface.id);
    add_report(findings, "iosurface", "lookup", id);
    free(id);
    iosurface_release(&surface);
}

json_t *list_framework(error_info *error) {
    json_t *lines = require_memory(json_array());
    bool listed = report_run((const char *[]){"api", NULL}, REPORT_LIMIT, lines, error);
    const char *cause = json_string_value(json_object_get(json_array_get(lines, 0), "detail"));
    if (cause)
        listed = FAIL(error, CODE_UNAVAILABLE, "%s", cause);
    if (listed)
        return lines;
    json_decref(lines);
    return NULL;
}
