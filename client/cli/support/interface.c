#include "client/cli/support/interface.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/support/element.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/table.h"
#include "client/cli/support/terminal.h"

enum {
    LABELS_SHOWN = 5,
    HEADING_COLUMNS = 13
};

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* The port's first entry of that type, or with a NULL type of any. NULL if there is none. */
static const json_t *find_feature(const json_t *interface, const char *side, const char *port,
                                  const char *type) {
    const json_t *features = json_object_get(interface, side);
    for (size_t i = 0; i < json_array_size(features); i++) {
        const json_t *feature = json_array_get(features, i);
        if (strcmp(text_of(feature, "port"), port) == 0 &&
            (!type || strcmp(text_of(feature, "type"), type) == 0))
            return feature;
    }
    return NULL;
}

const char *interface_color(const json_t *interface, const char *side, const char *port) {
    const json_t *feature = find_feature(interface, side, port, "image");
    return feature ? text_of(feature, "color") : NULL;
}

static bool read_default(const json_t *feature, double *out) {
    const json_t *value = json_object_get(feature, "default");
    *out =
        json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
    return value != NULL;
}

bool interface_default(const json_t *interface, const char *port, double *out) {
    return read_default(find_feature(interface, "inputs", port, NULL), out);
}

typedef struct {
    double probability;
    size_t place;
} ranked;

static int compare_ranked(const void *first, const void *second) {
    const ranked *one = first;
    const ranked *other = second;
    if (one->probability != other->probability)
        return one->probability > other->probability ? -1 : 1;
    return one->place < other->place ? -1 : 1;
}

json_t *interface_top_labels(const json_t *interface, const char *port, tensor_dtype dtype,
                             const void *data, size_t count) {
    const json_t *labels = json_object_get(interface, "labels");
    if (!find_feature(interface, "outputs", port, "label") || count != json_array_size(labels))
        return NULL;
    ranked *ranking = allocate_array(count + 1, sizeof *ranking);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        ranking[used] = (ranked){element_get(dtype, data, i), i};
        used += !isnan(ranking[used].probability);
    }
    qsort(ranking, used, sizeof *ranking, compare_ranked);
    json_t *top = require_memory(json_array());
    for (size_t i = 0; i < used && i < LABELS_SHOWN; i++)
        json_array_append_new(top, json_pack("{sO so}", "label",
                                             json_array_get(labels, ranking[i].place),
                                             "probability", json_figure(ranking[i].probability)));
    free(ranking);
    return top;
}

static void print_label(const json_t *label) {
    if (json_is_string(label))
        fputs(escape(json_string_value(label)).text, stdout);
    else
        printf("%" JSON_INTEGER_FORMAT, json_integer_value(label));
}

void interface_print_top_labels(const json_t *top) {
    for (size_t i = 0; i < json_array_size(top); i++) {
        const json_t *entry = json_array_get(top, i);
        printf("  %8.4f  ", json_number_value(json_object_get(entry, "probability")));
        print_label(json_object_get(entry, "label"));
        putchar('\n');
    }
}

void interface_print_metadata(const json_t *interface) {
    static const char *const headings[][2] = {{"description", "Description"},
                                              {"version", "Version"},
                                              {"author", "Author"},
                                              {"license", "License"}};
    const json_t *metadata = json_object_get(interface, "metadata");
    for (size_t i = 0; i < sizeof headings / sizeof *headings; i++) {
        const char *text = text_of(metadata, headings[i][0]);
        if (*text)
            printf("%-*s%s\n", HEADING_COLUMNS, headings[i][1], escape(text).text);
    }
    json_t *custom = json_object_get(metadata, "custom");
    const char *heading = "Metadata";
    for (void *at = json_object_iter(custom); at; at = json_object_iter_next(custom, at)) {
        const char *key = json_object_iter_key(at);
        printf("%-*s%s: %s\n", HEADING_COLUMNS, heading, escape(key).text,
               escape(text_of(custom, key)).text);
        heading = "";
    }
}

static bool says_more_than_port(const json_t *feature) {
    return strcmp(text_of(feature, "type"), "tensor") != 0 || *text_of(feature, "description") ||
           json_object_get(feature, "default");
}

static void add_features(table *rows, const json_t *features) {
    for (size_t i = 0; i < json_array_size(features); i++) {
        const json_t *feature = json_array_get(features, i);
        const char *color = text_of(feature, "color");
        double value;
        if (!says_more_than_port(feature))
            continue;
        table_add(rows, "%s", text_of(feature, "name"));
        if (read_default(feature, &value))
            table_add(rows, "%s, by default %g", text_of(feature, "type"), value);
        else
            table_add(rows, "%s%s%s", text_of(feature, "type"), *color ? ", " : "", color);
        table_add(rows, "%s", text_of(feature, "description"));
    }
}

static void print_labels(const json_t *labels) {
    size_t count = json_array_size(labels);
    if (count == 0)
        return;
    printf("\n%-*s%zu: ", HEADING_COLUMNS, "Labels", count);
    for (size_t i = 0; i < count && i < LABELS_SHOWN; i++) {
        fputs(i ? ", " : "", stdout);
        print_label(json_array_get(labels, i));
    }
    puts(count > LABELS_SHOWN ? ", ..." : "");
}

void interface_print_features(const json_t *interface) {
    static const table_column columns[] = {{.heading = "DECLARED"},
                                           {.heading = "AS"},
                                           {.heading = "DESCRIPTION", .elastic = true},
                                           {0}};
    table rows = {.columns = columns};
    add_features(&rows, json_object_get(interface, "inputs"));
    add_features(&rows, json_object_get(interface, "outputs"));
    if (rows.cell_count > 0) {
        putchar('\n');
        table_print(&rows);
    }
    print_labels(json_object_get(interface, "labels"));
}
