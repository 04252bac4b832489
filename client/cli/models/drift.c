#include "client/cli/models/drift.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/models/inspect_child.h"
#include "client/cli/models/model.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/table.h"
#include "proto/base/half.h"

static bool save_inputs(const workload *work, FILE *file) {
    for (size_t i = 0; i < work->info->port_count; i++) {
        const aneb_port *port = work->info->ports[i];
        if (port->role == ANEB_ROLE_OUTPUT)
            continue;
        fwrite(aneb_surface_lock(work->surfaces[i], ANEB_ACCESS_READ), 1, port->bytes, file);
        aneb_surface_unlock(work->surfaces[i], ANEB_ACCESS_READ);
    }
    return fflush(file) == 0 && !ferror(file) && fseek(file, 0, SEEK_SET) == 0;
}

/* The file has no name, so nothing is left behind. The importer inherits its descriptor. */
json_t *drift_measure(const command_line *line, const workload *work, double tolerance,
                      error_info *error) {
    FILE *file = tmpfile();
    json_t *report = NULL;
    if (file && save_inputs(work, file) && fcntl(fileno(file), F_SETFD, 0) == 0) {
        char *extras[] = {format_string("--inputs=/dev/fd/%d", fileno(file)),
                          format_string("--tolerance=%a", tolerance), NULL};
        if (!importer_probe(line, work->info, "drift", (const char **)extras, &report, error))
            report = NULL;
        free(extras[0]);
        free(extras[1]);
    } else {
        error_set(error, CODE_IO, "cannot write the inputs to a temporary file: %s",
                  strerror(errno));
    }
    if (file)
        fclose(file);
    json_t *drift = json_incref(json_object_get(report, "fp32"));
    json_decref(report);
    return drift;
}

void drift_print(const json_t *drift) {
    static const table_column columns[] = {{"OUTPUT", .elastic = true},
                                           {"OF PEAK", .right = true},
                                           {"NOT FINITE", .right = true},
                                           {.heading = "VERDICT"},
                                           {0}};
    puts("The model against itself in float32, on the cpu.\n");
    const json_t *outputs = json_object_get(drift, "outputs");
    table rows = {.columns = columns};
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        table_add(&rows, "%s", member_text(output, "name"));
        table_add(&rows, "%.3g%%", 100 * member_number(output, "relative_error"));
        table_add(&rows, "%.0f", member_number(output, "overflows"));
        table_add(&rows, member_flag(output, "ok") ? "ok" : "FAILED");
        table_style(&rows, member_flag(output, "ok") ? STYLE_GOOD : STYLE_BAD);
    }
    table_print(&rows);
}

static char *describe_fault(const json_t *culprit) {
    const char *fault = member_text(culprit, "fault");
    double peak = member_number(culprit, "peak");
    if (strcmp(fault, "overflow") == 0)
        return format_string("overflows float16, which ends at %g: in float32 it reaches %.3g",
                             HALF_MAX, peak);
    if (strcmp(fault, "underflow") == 0)
        return format_string("underflows float16: in float32 it reaches only %.3g", peak);
    return format_string("drifts from float32, by %.3g%% of its peak",
                         100 * member_number(culprit, "relative_error"));
}

bool drift_judge(const json_t *drift, error_info *error) {
    const json_t *culprit = json_object_get(drift, "culprit");
    if (!json_is_object(culprit))
        return true;
    char line[32] = "";
    if (member_number(culprit, "line") > 0)
        snprintf(line, sizeof line, "line %.0f: ", member_number(culprit, "line"));
    char *fault = describe_fault(culprit);
    error_set(error, CODE_INVALID_MODEL, "%s%.100s = %s(...) %s; %s", line,
              member_text(culprit, "variable"), member_text(culprit, "op"), fault,
              member_text(culprit, "cure"));
    free(fault);
    return false;
}
