#include "daemon/import/probe/probe.h"

#include "daemon/engine/cpu/program.h"
#include "daemon/import/excerpts/constants.h"
#include "daemon/import/probe/drift.h"
#include "daemon/import/probe/stepper.h"
#include "daemon/import/read/source.h"
#include "daemon/import/rewrites/rewrites.h"
#include "daemon/mil/weights.h"
#include "proto/system/clock.h"

/* Floats are not 0, with which masks would select nothing. Integers are, since it is an index. */
static void make_up_inputs(const stepper *steps) {
    const mil_block *body = &steps->function->body;
    for (size_t i = 0; i < body->input_count; i++) {
        const held_tensor *input = &steps->tensors[body->inputs[i]->index];
        size_t count = mil_dtype_is_float(input->type.dtype) ? mil_type_count(&input->type) : 0;
        for (size_t j = 0; j < count; j++)
            mil_element_set_number(input->type.dtype, input->data, j, (double)(j % 16) / 8 - 0.9);
    }
}

static bool time_function(mil_function *function, json_t *times, error_info *error) {
    stepper steps = stepper_start(function, false);
    make_up_inputs(&steps);
    bool has_run = true;
    for (size_t i = 0; has_run && i < function->body.operation_count; i++) {
        const mil_operation *operation = function->body.operations[i];
        int64_t nanoseconds = 0;
        if (!stepper_takes(operation))
            continue;
        has_run = stepper_run(&steps, operation, &nanoseconds, error);
        stepper_pass(&steps, operation);
        json_t *time = stepper_describe(operation);
        json_object_set_new(time, "seconds", json_real((double)nanoseconds / SECOND));
        json_array_append_new(times, time);
    }
    stepper_free(&steps);
    return has_run;
}

static bool time_cpu_parts(normal_program *normal, size_t function, split_options options,
                           json_t *times, error_info *error) {
    if (!options.target)
        return time_function(normal->ports[function].function, times, error);
    split_plan plan;
    options.skips_weights = true;
    if (!split_program(normal, &options, &plan, error))
        return false;
    const split_function *split = &plan.functions[function];
    for (const split_part *part = split->parts; part < split->parts + split->part_count; part++) {
        if (!part->on_ane && !time_function(part->ports.function, times, error))
            return false;
    }
    return true;
}

static json_t *time_operations(normal_program *normal, size_t function,
                               const probe_options *options, error_info *error) {
    json_t *times = json_array();
    if (time_cpu_parts(normal, function, options->split, times, error))
        return json_pack("{so}", "cpu_ops", times);
    json_decref(times);
    return NULL;
}

static json_t *find_drift(const normal_program *normal, const port_list *ports,
                          const probe_options *options, error_info *error) {
    FILE *inputs = fopen(options->inputs, "rb");
    if (!inputs) {
        (void)FAIL_SYSTEM(error, "cannot read the inputs");
        return NULL;
    }
    if (options->split.halves) {
        constants_mark(ports->function);
        precision_halve(normal->program, ports->function, true);
    }
    json_t *found = drift_find(ports, inputs, options->tolerance, error);
    fclose(inputs);
    return found ? json_pack("{so}", "fp32", found) : NULL;
}

/* normalise() has made sure that it is there. */
static size_t chosen_function(const mil_program *program, const char *name) {
    const mil_function *chosen =
        name ? mil_find_function(program, name) : source_default_function(program);
    size_t index = 0;
    while (index + 1 < program->function_count && program->functions[index] != chosen)
        index++;
    return index;
}

bool probe_write(mil_program *program, const char *folder, const probe_options *options, FILE *out,
                 error_info *error) {
    normal_program normal;
    if (!mil_weights_map(program, folder, error) ||
        !normalise(program, &options->normal, &normal, error))
        return false;
    if (normal.cpu.count > 0) {
        refusal_describe(&normal.cpu, CODE_REFUSED, error);
        return false;
    }
    cpu_start(&(error_info){0}); /* Without the BLAS, the results are the same. */
    size_t function = chosen_function(program, options->normal.function);
    json_t *report = options->inputs ? find_drift(&normal, &normal.ports[function], options, error)
                                     : time_operations(&normal, function, options, error);
    if (!report)
        return false;
    bool is_printed = json_dumpf(report, out, JSON_COMPACT) == 0;
    json_decref(report);
    return is_printed || FAIL_SYSTEM(error, "cannot write the report");
}
