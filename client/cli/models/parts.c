#include "client/cli/models/parts.h"

#include "client/cli/models/model.h"
#include "client/cli/support/table.h"

static json_t *text_or_null(const char *text) {
    return text ? json_text(text) : json_null();
}

static json_t *part_json(const aneb_part *part) {
    json_t *ops = json_object();
    for (size_t i = 0; i < part->op_count; i++)
        json_object_set_new(ops, part->ops[i]->op, json_integer((json_int_t)part->ops[i]->count));
    return json_pack("{ss so so so so so}", "device", device_name(part->device), "ops", ops,
                     "flops", json_figure(part->flops), "reason", text_or_null(part->reason), "op",
                     text_or_null(part->op), "line",
                     part->line ? json_integer(part->line) : json_null());
}

void parts_add_json(json_t *report, const aneb_model_info *info) {
    json_t *parts = json_array();
    for (size_t i = 0; i < info->part_count; i++)
        json_array_append_new(parts, part_json(info->parts[i]));
    json_object_set_new(report, "ane_share", json_figure(info->ane_share));
    json_object_set_new(report, "parts", parts);
}

static void add_row(table *rows, size_t number, const json_t *part) {
    json_t *counts = json_object_get(part, "ops");
    char ops[ERROR_MESSAGE_SIZE] = "";
    size_t used = 0;
    for (void *at = json_object_iter(counts); at && used < sizeof ops;
         at = json_object_iter_next(counts, at))
        used += (size_t)snprintf(ops + used, sizeof ops - used, "%s%lld %s", used ? ", " : "",
                                 (long long)json_integer_value(json_object_iter_value(at)),
                                 json_object_iter_key(at));
    table_add(rows, "%zu", number);
    table_add(rows, "%s", json_string_value(json_object_get(part, "device")));
    table_add(rows, "%s", format_count(json_number_value(json_object_get(part, "flops"))).text);
    table_add(rows, "%s", ops);
}

void parts_print_table(const json_t *parts) {
    static const table_column columns[] = {{.heading = "PART", .right = true},
                                           {.heading = "DEVICE"},
                                           {.heading = "FLOPS", .right = true},
                                           {.heading = "OPS", .elastic = true},
                                           {0}};
    table rows = {.columns = columns};
    for (size_t i = 0; i < json_array_size(parts); i++)
        add_row(&rows, i + 1, json_array_get(parts, i));
    table_print(&rows);
}

void parts_print(const aneb_model_info *info) {
    printf("%s of the arithmetic is on the ANE\n", format_share(info->ane_share).text);
    json_t *report = json_object();
    parts_add_json(report, info);
    parts_print_table(json_object_get(report, "parts"));
    json_decref(report);
    for (size_t i = 0; i < info->part_count; i++) {
        if (info->parts[i]->reason)
            printf("Part %zu is on the CPU: %s\n", i + 1, escape(info->parts[i]->reason).text);
    }
}

void parts_mention(const aneb_model_info *info) {
    size_t on_cpu = 0;
    for (size_t i = 0; i < info->part_count; i++)
        on_cpu += info->parts[i]->device == ANEB_DEVICE_CPU;
    if (on_cpu == 0 || on_cpu == info->part_count)
        return;
    print_notice(
        STYLE_FAINT, "note",
        "split into %zu parts, with %s of the arithmetic on the ANE; `aneb check` says why",
        info->part_count, format_share(info->ane_share).text);
}
