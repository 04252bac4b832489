/* The first op to overflow is often harmless: a mask's -inf is gone after the softmax. So blame
 * travels with the damage, from op to op, and only what reaches an output is reported. */
#include "daemon/import/probe/drift.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/import/passes/operands.h"
#include "daemon/import/probe/stepper.h"
#include "daemon/os/memory.h"
#include "proto/base/half.h"

#define LEAST_NORMAL_HALF 0x1p-14

/* A tensor in the model's own precision, against the same in float32. */
typedef struct {
    double peak;      /* In float32. This and the next are over finite elements. */
    double error;     /* The largest, over the peak. */
    size_t overflows; /* Elements that are finite in float32 alone. */
    size_t zeroed;    /* Those that are 0, though float16 could hold them. */
} damage;

typedef enum {
    FAULT_OVERFLOW,
    FAULT_UNDERFLOW,
    FAULT_DRIFT
} fault_kind;

typedef struct {
    const mil_operation *operation; /* NULL if nothing is to blame. */
    size_t place;                   /* Of that, in the body. */
    fault_kind kind;
    damage found;
} blame;

typedef struct {
    stepper own;
    stepper exact;
    double tolerance;
    blame *blames;  /* By variable index. */
    blame earliest; /* Among the operands of the op in hand. */
} comparison;

static damage measure(const comparison *job, const mil_variable *variable) {
    const held_tensor *own = &job->own.tensors[variable->index];
    const held_tensor *exact = &job->exact.tensors[variable->index];
    damage found = {0};
    double largest = 0;
    for (size_t i = 0, count = own->data ? mil_type_count(&own->type) : 0; i < count; i++) {
        double got = mil_element_number(own->type.dtype, own->data, i);
        double wanted = mil_element_number(exact->type.dtype, exact->data, i);
        if (!isfinite(wanted))
            continue;
        found.peak = fmax(found.peak, fabs(wanted));
        found.overflows += !isfinite(got);
        found.zeroed += got == 0 && fabs(wanted) >= LEAST_NORMAL_HALF;
        largest = isfinite(got) ? fmax(largest, fabs(got - wanted)) : largest;
    }
    found.error = largest == 0 ? 0 : largest / (found.peak > 0 ? found.peak : largest);
    return found;
}

static bool is_spoilt(const comparison *job, const damage *found) {
    return found->overflows > 0 || found->error > job->tolerance;
}

static void note_blame(mil_variable *read, void *context) {
    comparison *job = context;
    const blame *found = &job->blames[read->index];
    if (found->operation && (!job->earliest.operation || found->place < job->earliest.place))
        job->earliest = *found;
}

static fault_kind kind_of(const damage *found) {
    if (found->overflows > 0)
        return FAULT_OVERFLOW;
    return found->peak < LEAST_NORMAL_HALF ? FAULT_UNDERFLOW : FAULT_DRIFT;
}

static void assign_blame(comparison *job, const mil_operation *operation, size_t place) {
    job->earliest = (blame){0};
    mil_visit_reads(operation, note_blame, job);
    for (size_t i = 0; i < operation->output_count; i++) {
        damage found = measure(job, operation->outputs[i]);
        blame *result = &job->blames[operation->outputs[i]->index];
        /* The reciprocal of an overflow is 0, which may be a small error until it is used. */
        bool hides_overflow = job->earliest.kind == FAULT_OVERFLOW && found.zeroed > 0;
        if (job->earliest.operation && (is_spoilt(job, &found) || hides_overflow))
            *result = job->earliest;
        else if (is_spoilt(job, &found))
            *result = (blame){operation, place, kind_of(&found), found};
    }
}

static bool read_inputs(comparison *job, FILE *inputs, error_info *error) {
    const mil_block *body = &job->own.function->body;
    for (size_t i = 0; i < body->input_count; i++) {
        const held_tensor *own = &job->own.tensors[body->inputs[i]->index];
        const held_tensor *exact = &job->exact.tensors[body->inputs[i]->index];
        size_t bytes = mil_type_bytes(&own->type);
        if (fread(own->data, 1, bytes, inputs) != bytes)
            return FAIL(error, CODE_IO, "cannot read the values of '%s'", body->inputs[i]->name);
        if (own->type.dtype == MIL_FP16)
            floats_from_halves(exact->data, own->data, mil_type_count(&own->type));
        else
            memcpy(exact->data, own->data, bytes);
    }
    return true;
}

static bool run_both(comparison *job, error_info *error) {
    const mil_block *body = &job->own.function->body;
    for (size_t i = 0; i < body->operation_count; i++) {
        const mil_operation *operation = body->operations[i];
        if (!stepper_takes(operation))
            continue;
        if (!stepper_run(&job->own, operation, NULL, error) ||
            !stepper_run(&job->exact, operation, NULL, error))
            return false;
        assign_blame(job, operation, i);
        stepper_pass(&job->own, operation);
        stepper_pass(&job->exact, operation);
    }
    return true;
}

#define KEEP_IN_FP32                                                                               \
    "keep it and the ops that take its result in float32, with the op_selector of "                \
    "ct.transform.FP16ComputePrecision"

static const char *cure_for(const blame *culprit) {
    const mil_operation *operation = mil_origin(culprit->operation);
    bool squares = operation_among(operation, " square pow reduce_sum_square reduce_l2_norm ") ||
                   (mil_operation_is(operation, "mul") &&
                    mil_operand(operation, "x") == mil_operand(operation, "y"));
    if (culprit->kind == FAULT_OVERFLOW && squares)
        return "if this is a normalisation, use layer_norm, or divide the input by its largest "
               "magnitude first; else " KEEP_IN_FP32;
    if (culprit->kind == FAULT_OVERFLOW && operation_among(operation, " exp exp2 "))
        return "use softmax, or subtract the input's maximum first; else " KEEP_IN_FP32;
    if (culprit->kind == FAULT_OVERFLOW)
        return "scale its input down, and a later result up again; else " KEEP_IN_FP32;
    if (culprit->kind == FAULT_UNDERFLOW)
        return "scale its input up, and a later result down again; else " KEEP_IN_FP32;
    return "keep it and the ops that make its operands in float32, with the op_selector of "
           "ct.transform.FP16ComputePrecision";
}

static json_t *culprit_json(const blame *culprit) {
    static const char *const kinds[] = {"overflow", "underflow", "drift"};
    if (!culprit->operation)
        return json_null();
    json_t *result = stepper_describe(culprit->operation);
    json_object_update_new(
        result, json_pack("{ss sf sf sI ss}", "fault", kinds[culprit->kind], "peak",
                          culprit->found.peak, "relative_error", culprit->found.error, "overflows",
                          (json_int_t)culprit->found.overflows, "cure", cure_for(culprit)));
    return result;
}

static json_t *judge_outputs(comparison *job, const port_list *ports) {
    json_t *outputs = json_array();
    job->earliest = (blame){0};
    for (const function_port *port = ports->ports; port < ports->ports + ports->count; port++) {
        if (port->output == NO_OUTPUT)
            continue;
        mil_variable *output = ports->function->body.outputs[port->output];
        damage found = measure(job, output);
        if (is_spoilt(job, &found))
            note_blame(output, job);
        json_array_append_new(outputs,
                              json_pack("{ss? sb sf sI}", "name", port->name, "ok",
                                        !is_spoilt(job, &found), "relative_error", found.error,
                                        "overflows", (json_int_t)found.overflows));
    }
    return json_pack("{sb so so}", "ok", !job->earliest.operation, "outputs", outputs, "culprit",
                     culprit_json(&job->earliest));
}

json_t *drift_find(const port_list *ports, FILE *inputs, double tolerance, error_info *error) {
    mil_function *function = ports->function;
    comparison job = {stepper_start(function, false), stepper_start(function, true), tolerance,
                      allocate_array(function->variable_count + 1, sizeof *job.blames)};
    bool has_run = read_inputs(&job, inputs, error) && run_both(&job, error);
    json_t *report = has_run ? judge_outputs(&job, ports) : NULL;
    stepper_free(&job.own);
    stepper_free(&job.exact);
    free(job.blames);
    return report;
}
