#include "daemon/import/check/findings.h"

#include "daemon/import/check/constraints.h"
#include "daemon/mil/names.h"
#include "proto/base/text.h"

enum {
    MOST_PLACES = 100 /* That one list names. The counts are whole. */
};

typedef struct {
    const constraint *rule;
    constraint_site site;
    size_t count;
    json_t *places;
    json_t *counts; /* By op. */
} search;

static json_t *figure_or_null(uint32_t figure) {
    return figure ? json_integer(figure) : json_null();
}

static json_t *make_place(mil_position position, const char *operation, const char *variable) {
    return json_pack("{so so ss? ss?}", "line", figure_or_null(position.line), "column",
                     figure_or_null(position.column), "op", operation, "variable", variable);
}

json_t *findings_place(const mil_operation *operation) {
    return make_place(operation->position, operation->name,
                      operation->output_count ? operation->outputs[0]->name : NULL);
}

static bool test_operation(mil_operation *operation, void *context) {
    search *state = context;
    if (constraint_holds(state->rule, operation, &state->site)) {
        if (state->count++ < MOST_PLACES)
            json_array_append_new(state->places, findings_place(operation));
        json_int_t earlier = json_integer_value(json_object_get(state->counts, operation->name));
        json_object_set_new(state->counts, operation->name, json_integer(earlier + 1));
    }
    state->site.blob_count += constraint_count_blobs(operation);
    return true;
}

static json_t *describe(const search *state) {
    static const char *const effects[] = {
        [EFFECT_REFUSED] = "refused", [EFFECT_WRONG] = "wrong", [EFFECT_HANDLED] = "handled"};
    static const char *const evidences[] = {[EVIDENCE_CONFIRMED] = "confirmed",
                                            [EVIDENCE_SINGLE] = "single",
                                            [EVIDENCE_DISPUTED] = "disputed"};
    const constraint *rule = state->rule;
    return json_pack("{ss ss ss ss ss ss sI sO sO}", "rule", rule->name, "effect",
                     effects[rule->effect], "evidence", evidences[rule->evidence], "message",
                     rule->message, "cure", rule->cure, "function", state->site.function->name,
                     "count", (json_int_t)state->count, "ops", state->counts, "places",
                     state->places);
}

static void apply_rule(json_t *findings, const constraint *rule, const constraint_site *site) {
    search state = {rule, *site, 0, json_array(), json_object()};
    if (!rule->test_function) {
        mil_walk(&site->function->body, test_operation, &state);
    } else if (rule->test_function(site)) {
        state.count = 1;
        json_array_append_new(state.places, make_place(site->function->position, NULL, NULL));
    }
    if (state.count > 0)
        json_array_append_new(findings, describe(&state));
    json_decref(state.places);
    json_decref(state.counts);
}

static bool mark_reads(mil_operation *operation, void *is_read) {
    for (size_t i = 0; i < operation->argument_count; i++) {
        for (size_t j = 0; j < operation->arguments[i].count; j++)
            ((bool *)is_read)[operation->arguments[i].variables[j]->index] = true;
    }
    return true;
}

static constraint_site survey(mil_program *program, const mil_function *function) {
    bool *is_output = arena_allocate(&program->arena, function->variable_count, sizeof(bool));
    bool *is_read = arena_allocate(&program->arena, function->variable_count, sizeof(bool));
    for (size_t i = 0; i < function->body.output_count; i++)
        is_output[function->body.outputs[i]->index] = true;
    mil_walk(&function->body, mark_reads, is_read);
    return (constraint_site){program, function, is_output, is_read, 0};
}

void findings_add(json_t *findings, mil_program *program, bool before_rewrites) {
    for (size_t i = 0; i < program->function_count; i++) {
        constraint_site site = survey(program, program->functions[i]);
        for (size_t j = 0; j < constraint_count; j++) {
            if (constraints[j].before_rewrites == before_rewrites)
                apply_rule(findings, &constraints[j], &site);
        }
    }
}

static json_t *describe_refusal(const cpu_refusal *refusal) {
    json_t *entry = refusal->operation ? findings_place(refusal->operation)
                                       : make_place((mil_position){0}, NULL, NULL);
    char reason[ERROR_MESSAGE_SIZE];
    text_copy(reason, sizeof reason, refusal->reason);
    json_object_set_new(entry, "message", json_string(reason));
    return entry;
}

json_t *findings_for_cpu(const normal_program *normal) {
    json_t *refusals = json_array();
    name_table reasons = {.arena = &normal->program->arena};
    for (size_t i = 0; i < normal->cpu.count && reasons.count < MOST_PLACES; i++) {
        cpu_refusal *refusal = &normal->cpu.refusals[i];
        void **first = names_slot(&reasons, refusal->reason);
        if (!*first)
            json_array_append_new(refusals, describe_refusal(refusal));
        *first = refusal;
    }
    return refusals;
}
