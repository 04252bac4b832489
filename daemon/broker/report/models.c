#include "daemon/broker/report/models.h"

#include "daemon/broker/workers/placement.h"
#include "daemon/os/json.h"
#include "import.pb-c.h"

/* The status is built on the loop, and clients choose how many models and parts there are. */
enum {
    MOST_PARTS = 512
};

static json_t *text_or_null(const char *text) {
    return json_text(text[0] ? text : NULL);
}

static json_t *describe_part(const Aneb__Part *part) {
    json_t *ops = json_object();
    for (size_t i = 0; i < part->n_ops; i++)
        json_put(ops, part->ops[i]->op, json_integer((json_int_t)part->ops[i]->count));
    json_t *entry = json_object();
    json_put(entry, "device",
             json_string(part->device == ANEB__DEVICE__DEVICE_ANE ? "ane" : "cpu"));
    json_put(entry, "ops", ops);
    json_put(entry, "flops", json_real(part->flops));
    json_put(entry, "reason", text_or_null(part->reason));
    json_put(entry, "op", text_or_null(part->op));
    json_put(entry, "line", part->line ? json_integer(part->line) : json_null());
    return entry;
}

static json_t *describe_model(const placement *subject, size_t index) {
    static const char *const opinions[OPINION_IMPOSSIBLE + 1] = {
        [OPINION_PENDING] = "pending", [OPINION_RIGHT] = "right", [OPINION_WRONG] = "wrong"};
    const Aneb__VariantFunction *function = subject->source.description->functions[index];
    json_t *parts = json_array();
    for (size_t i = 0; i < function->n_parts; i++)
        json_array_append_new(parts, describe_part(function->parts[i]->facts));
    json_t *entry = json_object();
    json_put(entry, "id", json_string(subject->program_id));
    json_put(entry, "name", json_text(subject->name));
    json_put(entry, "function", json_text(function->name));
    json_put(entry, "device", json_string(subject->device->name));
    json_put(entry, "ane_share", json_real(function->ane_share));
    json_put(entry, "parts", parts);
    json_put(entry, "second_opinion", json_text(opinions[subject->opinions[index].state]));
    json_put(entry, "wrong_numbers", json_text(subject->opinions[index].wrong));
    return entry;
}

static void add_models(json_t *models, const placement *subject, size_t *part_count) {
    const Aneb__VariantDescription *description = subject->source.description;
    for (size_t i = 0; i < description->n_functions && *part_count < MOST_PARTS; i++) {
        *part_count += description->functions[i]->n_parts;
        json_array_append_new(models, describe_model(subject, i));
    }
}

json_t *models_to_json(void) {
    json_t *models = json_array();
    size_t part_count = 0;
    for (const device *unit = devices; unit < devices + DEVICE_COUNT; unit++) {
        FOR_EACH (placement, subject, &unit->placements, link) {
            if (placement_is_unshaped(subject) || (subject->tensors && !subject->base))
                add_models(models, subject, &part_count);
        }
    }
    return models;
}
