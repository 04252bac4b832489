#include "daemon/import/write/interface.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/os/memory.h"
#include "proto/base/text.h"

enum {
    MOST_TEXT_BYTES = 16 << 20 /* For all of a program's functions. */
};

/* JSON has no number for the infinity that may fill a mask. */
static json_t *number_json(double number) {
    if (isfinite(number))
        return json_real(number);
    return json_string(isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
}

static json_t *label_json(const mil_value *label) {
    const char *text = mil_value_string(label);
    if (!text) {
        bool is_integer = label->type.kind == MIL_TENSOR && label->type.rank == 0 &&
                          mil_dtype_is_integer(label->type.dtype);
        return is_integer ? json_integer(mil_value_integer(label, 0)) : json_null();
    }
    char *valid = allocate(strlen(text) + 1);
    text_copy(valid, strlen(text) + 1, text);
    json_t *json = json_string(valid);
    free(valid);
    return json;
}

static json_t *labels_json(const mil_value *labels) {
    json_t *list = json_array();
    for (size_t i = 0; labels && i < labels->item_count; i++)
        json_array_append_new(list, label_json(labels->items[i]));
    return list;
}

/* An output that has an input's name goes by NAME_out. */
static const char *find_port(const port_list *ports, const char *name, bool is_input) {
    const char *found = NULL;
    for (size_t i = 0; name && i < ports->count; i++) {
        const function_port *port = &ports->ports[i];
        if ((port->input != NULL) != is_input || strncmp(port->name, name, strlen(name)) != 0)
            continue;
        const char *suffix = port->name + strlen(name);
        if (!*suffix)
            return port->name;
        if (!is_input && strcmp(suffix, "_out") == 0)
            found = port->name;
    }
    return found;
}

static json_t *feature_json(const mil_feature *feature, const char *port) {
    static const char *const kinds[] = {[FEATURE_TENSOR] = "tensor",
                                        [FEATURE_NUMBER] = "number",
                                        [FEATURE_IMAGE] = "image",
                                        [FEATURE_LABEL] = "label",
                                        [FEATURE_PROBABILITIES] = "probabilities"};
    return json_pack("{ss ss ss ss ss* ss* so*}", "name", feature->name, "port", port, "type",
                     kinds[feature->kind], "description", feature->description, "dtype",
                     feature->dtype ? dtype_name(feature->dtype) : NULL, "color", feature->color,
                     "default", feature->is_optional ? number_json(feature->default_value) : NULL);
}

/* The description and the program are written apart, and may disagree. The program is believed. */
static json_t *features_json(const port_list *ports, const mil_feature_list *list,
                             bool are_inputs) {
    const char *probabilities = ports->function->interface.probabilities;
    json_t *described = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const mil_feature *feature = &list->features[i];
        bool is_ranked = feature->kind == FEATURE_LABEL || feature->kind == FEATURE_PROBABILITIES;
        const char *port = find_port(ports, is_ranked ? probabilities : feature->name, are_inputs);
        if (port)
            json_array_append_new(described, feature_json(feature, port));
    }
    return described;
}

static const char *stated(const char *text) {
    return text && *text ? text : NULL;
}

static json_t *metadata_json(const mil_metadata *metadata) {
    json_t *custom = json_object();
    for (size_t i = 0; i < metadata->custom_count; i++)
        json_object_set_new(custom, metadata->custom[i].key,
                            json_string(metadata->custom[i].value));
    return json_pack("{ss* ss* ss* ss* so}", "description", stated(metadata->description),
                     "version", stated(metadata->version), "author", stated(metadata->author),
                     "license", stated(metadata->license), "custom", custom);
}

json_t *interface_json(const mil_program *program, const port_list *ports) {
    const mil_interface *declared = &ports->function->interface;
    if (declared->inputs.count + declared->outputs.count == 0)
        return json_null();
    return json_pack("{so so so so}", "inputs", features_json(ports, &declared->inputs, true),
                     "outputs", features_json(ports, &declared->outputs, false), "labels",
                     labels_json(declared->labels), "metadata", metadata_json(&program->metadata));
}

const char *interface_text(mil_program *program, const port_list *ports) {
    json_t *json = interface_json(program, ports);
    size_t size = json_dumpb(json, NULL, 0, JSON_COMPACT);
    if (size > MOST_TEXT_BYTES / program->function_count)
        size = 0;
    char *text = arena_allocate(&program->arena, size + 1, 1);
    if (size > 0)
        json_dumpb(json, text, size, JSON_COMPACT);
    json_decref(json);
    return text;
}
