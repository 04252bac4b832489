#include "daemon/import/check/report.h"

#include "daemon/import/check/findings.h"
#include "daemon/import/passes/cost.h"
#include "daemon/import/read/source.h"
#include "daemon/import/write/interface.h"
#include "daemon/import/write/variant.h"
#include "daemon/import/write/weight_plan.h"
#include "daemon/mil/text/print.h"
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

static json_t *figure(double value, bool is_known) {
    return is_known ? findings_figure(value) : json_null();
}

static json_t *inspect_function(const mil_program *program, const port_list *list) {
    const mil_function *function = list->function;
    json_t *ports = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(ports, describe_port(list, &list->ports[i]));
    json_t *counts = json_object();
    mil_walk(&function->body, count_operation, counts);
    function_cost cost = cost_measure(function);
    return json_pack("{ss ss so so so so so so}", "name", function->name, "opset", function->opset,
                     "ports", ports, "interface", interface_json(program, list), "ops", counts,
                     "flops", figure(cost.flops, cost.is_known), "working_set_bytes",
                     figure(cost.working_set_bytes, cost.is_known), "largest_op",
                     cost.is_known && cost.largest ? findings_place(cost.largest) : json_null());
}

static json_t *inspect(const normal_program *normal, const weight_plan *weights) {
    const mil_program *program = normal->program;
    json_t *functions = json_array();
    for (size_t i = 0; i < program->function_count; i++)
        json_array_append_new(functions, inspect_function(program, &normal->ports[i]));
    const mil_function *chosen = source_default_function(program);
    return json_pack("{ss ss ss? sI si so}", "format", program->text ? "mil" : "mlpackage",
                     "version", program->version, "default_function", chosen ? chosen->name : NULL,
                     "weight_bytes", (json_int_t)weights->weight_bytes, "on_chip_bytes",
                     ON_CHIP_BYTES, "functions", functions);
}

/* The function that a load would get, or else the first. */
static const split_function *chosen_function(const split_plan *plan, const char *name) {
    const mil_program *program = plan->normal->program;
    const mil_function *chosen =
        name ? mil_find_function(program, name) : source_default_function(program);
    for (size_t i = 0; i < program->function_count; i++) {
        if (program->functions[i] == chosen)
            return &plan->functions[i];
    }
    return plan->functions;
}

/* NULL if it fails. */
static json_t *check(normal_program *normal, const char *folder, const report_options *options,
                     error_info *error) {
    split_options planned = options->split;
    planned.target = planned.target ? planned.target : DEFAULT_TARGET;
    planned.skips_weights = !options->emit_folder;
    json_t *refusals = findings_for_cpu(normal);
    split_plan plan;
    if (!split_program(normal, &planned, &plan, error)) {
        json_decref(refusals);
        return NULL;
    }
    const split_function *function = chosen_function(&plan, options->normal.function);
    json_t *report = json_pack("{ss ss sf so so so}", "target", planned.target, "function",
                               function->ports->function->name, "ane_share", function->ane_share,
                               "parts", findings_parts(&plan, function), "findings",
                               findings_list(&plan), "cpu_refusals", refusals);
    if (!options->emit_folder ||
        variant_write_parts(&plan, function, folder, options->emit_folder, error))
        return report;
    json_decref(report);
    return NULL;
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

bool report_write(mil_program *program, const char *folder, const report_options *options,
                  FILE *out, error_info *error) {
    normal_options lenient = options->normal;
    lenient.for_report = true;
    const char *missing;
    normal_program normal;
    if (!map_what_exists(program, folder, &missing, error) ||
        !normalise(program, &lenient, &normal, error))
        return false;
    if (options->kind == REPORT_CHECK) {
        json_t *report =
            check_spelling(&normal, error) ? check(&normal, folder, options, error) : NULL;
        return report && print_json(report, &normal, missing, out, error);
    }
    weight_plan weights;
    if (!weights_plan(&normal, program, false, &weights, error))
        return false;
    if (options->kind == REPORT_INSPECT)
        return print_json(inspect(&normal, &weights), &normal, missing, out, error);
    mil_print(program, out);
    return true;
}
