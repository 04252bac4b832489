#include "daemon/import/check/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/import/write/describe.h"
#include "daemon/os/table.h"
#include "proto/base/text.h"

enum {
    MOST_PLACES = 100, /* That one list names. The counts are whole. */
    ROW_ALIGNMENT = 64
};

static const target_rule fp32_port = {
    "fp32-port",
    EFFECT_REFUSED,
    EVIDENCE_SINGLE,
    .message = "an input or output is fp32, and the ANE gets fp16",
    .cure = "aneb converts it at each eval; fp16 ports save that copy",
    .source = "maderix/ANE",
};

static const target_rule port_width = {
    "port-width",
    EFFECT_REFUSED,
    EVIDENCE_CONFIRMED,
    .message = "the rows of an input or output are no multiple of 64 bytes, so the ANE pads them",
    .cure =
        "aneb repacks them; to save that copy, make the last axis a multiple of 32, or give the "
        "surface the port's strides",
    .source = "tmc/apple",
};

/* The findings of one rule, with one outcome, in one function. */
typedef struct {
    const target_rule *rule;
    const char *function;
    bool is_handled;
    bool is_about_ops; /* And not about weights or ports, where a user can still do better. */
    bool cuts_model;   /* Some op of it is not at an end. */
    double flops;
    size_t order;
    table seen; /* Several ops may stand for one that was read. */
    json_t *places;
    json_t *counts; /* By op. */
} finding_group;

typedef struct {
    mil_arena *arena;
    size_t count;
    finding_group *groups;
} grouping;

json_t *findings_figure(double value) {
    return value < 0x1p53 ? json_integer(llround(value)) : json_real(value);
}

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

/* Only the latest groups can be of this function. */
static finding_group *group_for(grouping *all, const char *function, const target_rule *rule,
                                bool is_handled) {
    for (size_t i = all->count; i-- > 0 && all->groups[i].function == function;) {
        if (all->groups[i].rule == rule && all->groups[i].is_handled == is_handled)
            return &all->groups[i];
    }
    finding_group group = {rule,
                           function,
                           is_handled,
                           .order = all->count,
                           .places = json_array(),
                           .counts = json_object()};
    ARENA_APPEND(all->arena, all->groups, all->count, group);
    return &all->groups[all->count - 1];
}

static void add_finding(finding_group *group, const split_finding *finding) {
    const mil_operation *operation = finding->operation;
    group->flops += finding->flops;
    group->cuts_model |= !finding->is_at_an_end;
    group->is_about_ops = !mil_operation_is_constexpr(operation);
    if (table_find(&group->seen, (uintptr_t)operation))
        return;
    table_put(&group->seen, (uintptr_t)operation, group);
    if (json_array_size(group->places) < MOST_PLACES)
        json_array_append_new(group->places, findings_place(operation));
    json_int_t earlier = json_integer_value(json_object_get(group->counts, operation->name));
    json_object_set_new(group->counts, operation->name, json_integer(earlier + 1));
}

static const function_port *find_port(const port_list *ports, const char *symbol) {
    for (const function_port *port = ports->ports; port < ports->ports + ports->count; port++) {
        if ((port->input_symbol && strcmp(port->input_symbol, symbol) == 0) ||
            (port->output_symbol && strcmp(port->output_symbol, symbol) == 0))
            return port;
    }
    return NULL;
}

/* The copy that a tensor of an ANE part costs if it is one of the model's own, or NULL. */
static const target_rule *port_cost(const port_list *model, const char *symbol) {
    const function_port *port = find_port(model, symbol);
    const mil_type *type = port ? port_type(model, port) : NULL;
    if (!type || type->dtype == MIL_FP32)
        return type ? &fp32_port : NULL;
    size_t width = type->rank ? (size_t)type->shape[type->rank - 1] : 1;
    /* A tensor of one row is the same padded or not. */
    bool is_padded =
        mil_type_count(type) > width && width * mil_dtype_bits(type->dtype) / 8 % ROW_ALIGNMENT;
    return is_padded ? &port_width : NULL;
}

static void add_port_costs(grouping *all, const split_function *function, const split_part *part) {
    const mil_function *source = function->ports->function;
    for (size_t i = 0; part->on_ane && i < part->ports.count && i < MOST_PLACES; i++) {
        const target_rule *rule = port_cost(function->ports, part->ports.ports[i].name);
        finding_group *group = rule ? group_for(all, source->name, rule, true) : NULL;
        if (group && json_array_size(group->places) == 0)
            json_array_append_new(group->places, make_place(source->position, NULL, NULL));
    }
}

static const char *effect_of(const finding_group *group) {
    if (group->is_handled)
        return "handled";
    return group->rule->effect >= EFFECT_WRONG ? "wrong" : "refused";
}

/* 0 for what keeps ops off the ANE, 1 for a warning, 2 for a note. */
static int gravity_of(const finding_group *group) {
    return group->is_handled ? 2 : group->rule->effect == EFFECT_RISK;
}

static int compare_groups(const void *first, const void *second) {
    const finding_group *one = first;
    const finding_group *other = second;
    if (gravity_of(one) != gravity_of(other))
        return gravity_of(one) - gravity_of(other);
    if (one->flops != other->flops)
        return one->flops > other->flops ? -1 : 1;
    if (one->cuts_model != other->cuts_model)
        return one->cuts_model ? -1 : 1;
    return one->order < other->order ? -1 : 1;
}

static bool is_light_work_at_an_end(const finding_group *group) {
    return gravity_of(group) == 0 && !group->cuts_model && group->flops == 0;
}

static const char *cure_of(const finding_group *group) {
    if (group->is_handled && group->is_about_ops)
        return "none needed: aneb writes it with other ops";
    if (is_light_work_at_an_end(group))
        return "none needed: it is light work, before or after the ANE's";
    return group->rule->cure;
}

static json_t *describe_group(finding_group *group) {
    static const char *const evidences[] = {[EVIDENCE_CONFIRMED] = "confirmed",
                                            [EVIDENCE_SINGLE] = "single",
                                            [EVIDENCE_DISPUTED] = "disputed"};
    const target_rule *rule = group->rule;
    json_int_t count = group->seen.count ? (json_int_t)group->seen.count : 1;
    table_clear(&group->seen, NULL);
    return json_pack("{ss ss ss ss ss ss ss sb sb so sI so so}", "rule", rule->name, "effect",
                     effect_of(group), "evidence", evidences[rule->evidence], "source",
                     rule->source, "message", rule->message, "cure", cure_of(group), "function",
                     group->function, "on_cpu", gravity_of(group) == 0, "harmless",
                     group->is_handled || is_light_work_at_an_end(group), "flops",
                     findings_figure(group->flops), "count", count, "ops", group->counts, "places",
                     group->places);
}

json_t *findings_list(const split_plan *plan) {
    mil_program *program = plan->normal->program;
    grouping all = {&program->arena};
    for (const split_function *each = plan->functions;
         each < plan->functions + program->function_count; each++) {
        for (size_t i = 0; i < each->finding_count; i++) {
            const split_finding *finding = &each->findings[i];
            add_finding(
                group_for(&all, each->ports->function->name, finding->rule, finding->is_handled),
                finding);
        }
        for (size_t i = 0; i < each->part_count; i++)
            add_port_costs(&all, each, &each->parts[i]);
    }
    if (all.count > 1)
        qsort(all.groups, all.count, sizeof *all.groups, compare_groups);
    json_t *findings = json_array();
    for (size_t i = 0; i < all.count; i++)
        json_array_append_new(findings, describe_group(&all.groups[i]));
    return findings;
}

static json_t *text_or_null(const char *text) {
    char clean[ERROR_MESSAGE_SIZE];
    text_copy(clean, sizeof clean, text);
    return *clean ? json_string(clean) : json_null();
}

json_t *findings_parts(const split_plan *plan, const split_function *function) {
    json_t *parts = json_array();
    for (const split_part *part = function->parts; part < function->parts + function->part_count;
         part++) {
        const Aneb__Part *facts = describe_part(plan->normal->program, plan, part)->facts;
        json_t *counts = json_object();
        for (size_t i = 0; i < facts->n_ops; i++)
            json_object_set_new(counts, facts->ops[i]->op,
                                json_integer((json_int_t)facts->ops[i]->count));
        json_array_append_new(
            parts,
            json_pack("{ss so so so so so}", "device", part->on_ane ? "ane" : "cpu", "ops", counts,
                      "flops", findings_figure(facts->flops), "reason", text_or_null(facts->reason),
                      "op", text_or_null(facts->op), "line", figure_or_null(facts->line)));
    }
    return parts;
}

static json_t *describe_refusal(const cpu_refusal *refusal) {
    json_t *entry = refusal->operation ? findings_place(refusal->operation)
                                       : make_place((mil_position){0}, NULL, NULL);
    json_object_set_new(entry, "message", text_or_null(refusal->reason));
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
