#include "daemon/import/check/report.h"

#include "daemon/import/check/findings.h"
#include "daemon/import/passes/cost.h"
#include "daemon/import/read/source.h"
#include "daemon/import/write/weight_plan.h"
#include "daemon/mil/print.h"
#include "daemon/mil/weights.h"

enum {
    ON_CHIP_BYTES = 32 << 20 /* Roughly, from where large matrix products slow down on an M4. */
};

static json_t *describe_port(const port_list *list, const function_port *port) {
    static const char *const roles[] = {[ANEB__ROLE__ROLE_INPUT] = "input",
                                        [ANEB__ROLE__ROLE_OUTPUT] = "output",
                                        [ANEB__ROLE__ROLE_STATE] = "state"};
    const mil_type *type = port_type(list, port);
    json_t *shape = json_array();
    for (size_t axis = 0; axis < type->rank; axis++) {
        int64_t size = type->shape[axis];
        json_array_append_new(shape, size == MIL_UNKNOWN ? json_null() : json_integer(size));
    }
    return json_pack("{ss ss ss so sb ss?}", "name", port->name, "role", roles[port->role], "dtype",
                     dtype_name(mil_dtype_at_port(type->dtype)), "shape", shape, "flexible",
                     port->takes != NULL, "takes", port->takes);
}

static bool count_operation(mil_operation *operation, void *counts) {
    json_int_t earlier = json_integer_value(json_object_get(counts, operation->name));
    if (!mil_operation_is(operation, "const"))
        json_object_set_new(counts, operation->name, json_integer(earlier + 1));
    return true;
}

/* An integer wherever a double can hold one exactly. */
static json_t *figure(double value, bool is_known) {
    if (!is_known)
        return json_null();
    return value < 0x1p53 ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *describe_function(const port_list *list) {
    const mil_function *function = list->function;
    json_t *ports = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(ports, describe_port(list, &list->ports[i]));
    json_t *counts = json_object();
    mil_walk(&function->body, count_operation, counts);
    function_cost cost = cost_measure(function);
    return json_pack("{ss ss so so so so so}", "name", function->name, "opset", function->opset,
                     "ports", ports, "ops", counts, "flops", figure(cost.flops, cost.is_known),
                     "working_set_bytes", figure(cost.working_set_bytes, cost.is_known),
                     "largest_op",
                     cost.is_known && cost.largest ? findings_place(cost.largest) : json_null());
}

static json_t *inspect(const normal_program *normal, const weight_plan *weights) {
    const mil_program *program = normal->program;
    json_t *functions = json_array();
    for (size_t i = 0; i < program->function_count; i++)
        json_array_append_new(functions, describe_function(&normal->ports[i]));
    const mil_function *chosen = source_default_function(program);
    return json_pack("{ss ss ss? sI si so}", "format", program->text ? "mil" : "mlpackage",
                     "version", program->version, "default_function", chosen ? chosen->name : NULL,
                     "weight_bytes", (json_int_t)weights->weight_bytes, "on_chip_bytes",
                     ON_CHIP_BYTES, "functions", functions);
}

static json_t *check(const normal_program *normal, json_t *findings) {
    findings_add(findings, normal->program, false);
    return json_pack("{sO so}", "findings", findings, "cpu_refusals", findings_for_cpu(normal));
}

/* An op that no engine has, and that is a slip of the pen away from one, fails a check. */
static bool check_spelling(const normal_program *normal, error_info *error) {
    for (size_t i = 0; i < normal->cpu.count; i++) {
        const cpu_refusal *refusal = &normal->cpu.refusals[i];
        if (refusal->is_misspelt)
            return MIL_FAIL_OPERATION(error, CODE_INVALID_MODEL, normal->program,
                                      refusal->operation, "%s", refusal->reason);
    }
    return true;
}

static bool print_json(json_t *report, const normal_program *normal, const char *missing, FILE *out,
                       error_info *error) {
    json_t *warnings = json_array();
    if (missing)
        json_array_append_new(warnings, json_sprintf("%s is missing, so the weights have not been "
                                                     "checked",
                                                     missing));
    for (size_t i = 0; i < normal->warning_count; i++)
        json_array_append_new(warnings, json_string(normal->warnings[i]));
    bool printed = json_object_set_new(report, "warnings", warnings) == 0 &&
                   json_dumpf(report, out, JSON_COMPACT) == 0;
    json_decref(report);
    return printed || FAIL_SYSTEM(error, "cannot write the report");
}

/* Mapping stops at the first file that is absent; *missing is its path, or NULL. */
static bool map_what_exists(mil_program *program, const char *folder, const char **missing,
                            error_info *error) {
    *missing = NULL;
    if (mil_weights_map(program, folder, error))
        return true;
    for (size_t i = program->blob_count; i-- > 0;) {
        if (!program->blobs[i]->data)
            *missing = program->blobs[i]->blob_path;
    }
    return error->code == CODE_NOT_FOUND;
}

static bool write_with(mil_program *program, const char *folder, const normal_options *options,
                       report_kind kind, json_t *findings, FILE *out, error_info *error) {
    const char *missing;
    normal_program normal;
    weight_plan weights;
    if (!map_what_exists(program, folder, &missing, error) ||
        !normalise(program, options, &normal, error) || !weights_plan(&normal, &weights, error))
        return false;
    if (kind == REPORT_TEXT) {
        mil_print(program, out);
        return true;
    }
    if (kind == REPORT_INSPECT)
        return print_json(inspect(&normal, &weights), &normal, missing, out, error);
    return check_spelling(&normal, error) &&
           print_json(check(&normal, findings), &normal, missing, out, error);
}

bool report_write(mil_program *program, const char *folder, const normal_options *options,
                  report_kind kind, FILE *out, error_info *error) {
    normal_options lenient = *options;
    lenient.for_report = true;
    json_t *findings = json_array();
    if (kind == REPORT_CHECK)
        findings_add(findings, program, true);
    bool written = write_with(program, folder, &lenient, kind, findings, out, error);
    json_decref(findings);
    return written;
}
