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

static void add_row(table *rows, size_t number, const aneb_part *part) {
    char ops[ERROR_MESSAGE_SIZE] = "";
    for (size_t i = 0, used = 0; i < part->op_count && used < sizeof ops; i++) {
        used += (size_t)snprintf(ops + used, sizeof ops - used, "%s%llu %s", i ? ", " : "",
                                 (unsigned long long)part->ops[i]->count, part->ops[i]->op);
    }
    table_add(rows, "%zu", number);
    table_add(rows, "%s", device_name(part->device));
    table_add(rows, "%s", format_count(part->flops).text);
    table_add(rows, "%s", ops);
}

static void print_reason(size_t number, const aneb_part *part) {
    printf("Part %zu is on the CPU", number);
    if (part->op)
        printf(" for %s", escape(part->op).text);
    if (part->line)
        printf(" at line %u", part->line);
    printf(": %s\n", escape(part->reason).text);
}

void parts_print(const aneb_model_info *info) {
    static const table_column columns[] = {{.heading = "PART", .right = true},
                                           {.heading = "DEVICE"},
                                           {.heading = "FLOPS", .right = true},
                                           {.heading = "OPS", .elastic = true},
                                           {0}};
    printf("%s of the arithmetic is on the ANE\n", format_share(info->ane_share).text);
    table rows = {.columns = columns};
    for (size_t i = 0; i < info->part_count; i++)
        add_row(&rows, i + 1, info->parts[i]);
    table_print(&rows);
    for (size_t i = 0; i < info->part_count; i++) {
        if (info->parts[i]->reason)
            print_reason(i + 1, info->parts[i]);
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
