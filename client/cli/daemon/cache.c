/* aneb cache: lists, trims and checks the compile cache. */

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/cli/support/command.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/table.h"

enum {
    SHORT_ID = 12
};

/* "500M", "1.5GiB" or "4096" in bytes; negative if it is no size. */
static double parse_size(const char *text) {
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += *end == 'B';
    return isdigit((unsigned char)*text) && !*end && size < 0x1p63 ? size : -1;
}

static bool is_size(const char *text) {
    return parse_size(text) >= 0;
}

static const command_option keep_option = {.name = "keep",
                                           .value = "SIZE",
                                           .help = "For prune: how much may stay, such as 500M",
                                           .is_valid = is_size};

static void add_notes(table *rows, const json_t *program) {
    char notes[128];
    snprintf(notes, sizeof notes, "%s%s", member_flag(program, "pinned") ? ", pinned" : "",
             member_flag(program, "in_use") ? ", in use" : "");
    const json_t *verdicts = json_object_get(program, "verdicts");
    for (size_t i = 0; i < json_array_size(verdicts); i++) {
        const json_t *verdict = json_array_get(verdicts, i);
        size_t used = strlen(notes);
        snprintf(notes + used, sizeof notes - used, ", %s: %s", member_text(verdict, "device"),
                 member_text(verdict, "state"));
    }
    table_add(rows, "%s", *notes ? notes + strlen(", ") : "");
    if (json_array_size(verdicts) > 0)
        table_style(rows, STYLE_WARNING);
}

static void print_verdicts(const json_t *program) {
    const json_t *verdicts = json_object_get(program, "verdicts");
    for (size_t i = 0; i < json_array_size(verdicts); i++) {
        const json_t *verdict = json_array_get(verdicts, i);
        printf("%.*s on %s: %s\n", SHORT_ID, member_text(program, "id"),
               member_text(verdict, "device"), escape(member_text(verdict, "message")).text);
    }
}

static void print_list(const json_t *answer) {
    static const table_column columns[] = {
        {.heading = "ID"},
        {"NAME", .elastic = true},
        {"SIZE", .right = true},
        {"USES", .right = true},
        {"LAST USED", .right = true},
        {"NOTES", .elastic = true},
        {0},
    };
    table rows = {.columns = columns};
    const json_t *programs = json_object_get(answer, "programs");
    size_t count = json_array_size(programs);
    for (size_t i = 0; i < count; i++) {
        const json_t *program = json_array_get(programs, i);
        table_add(&rows, "%.*s", SHORT_ID, member_text(program, "id"));
        table_add(&rows, "%s", member_text(program, "name"));
        table_add(&rows, "%s", format_bytes(member_number(program, "bytes")).text);
        table_add(&rows, "%.0f", member_number(program, "uses"));
        table_add(&rows, "%s",
                  format_age((double)time(NULL) - member_number(program, "last_used")).text);
        add_notes(&rows, program);
    }
    if (count > 0)
        table_print(&rows);
    printf("%zu program%s, %s.\n", count, plural(count),
           format_bytes(member_number(answer, "bytes")).text);
    for (size_t i = 0; i < count; i++)
        print_verdicts(json_array_get(programs, i));
}

static void print_damage(const json_t *answer) {
    const json_t *damaged = json_object_get(answer, "damaged");
    for (size_t i = 0; i < json_array_size(damaged); i++) {
        const json_t *program = json_array_get(damaged, i);
        printf("%.*s (%s): %s\n", SHORT_ID, member_text(program, "id"),
               escape(member_text(program, "name")).text,
               escape(member_text(program, "message")).text);
    }
    double files = member_number(answer, "files");
    printf("Checked %.0f file%s: %zu damaged program%s.\n", files, plural(files),
           json_array_size(damaged), plural(json_array_size(damaged)));
}

static void print_text(Aneb__CacheAction action, const json_t *answer) {
    size_t removed = json_array_size(json_object_get(answer, "removed"));
    const char *id = member_text(answer, "id");
    switch (action) {
    case ANEB__CACHE_ACTION__CACHE_ACTION_LIST:
        print_list(answer);
        break;
    case ANEB__CACHE_ACTION__CACHE_ACTION_VERIFY:
        print_damage(answer);
        break;
    case ANEB__CACHE_ACTION__CACHE_ACTION_PIN:
        printf("Pinned %.*s.\n", SHORT_ID, id);
        break;
    case ANEB__CACHE_ACTION__CACHE_ACTION_UNPIN:
        printf("Unpinned %.*s.\n", SHORT_ID, id);
        break;
    case ANEB__CACHE_ACTION__CACHE_ACTION_CLEAR:
        printf("Cleared %.*s: the devices will try it again.\n", SHORT_ID, id);
        break;
    default:
        printf("Removed %zu program%s, %s.\n", removed, plural(removed),
               format_bytes(member_number(answer, "freed_bytes")).text);
    }
}

static int check_usage(const command_line *line, Aneb__CacheAction action) {
    bool prunes = action == ANEB__CACHE_ACTION__CACHE_ACTION_PRUNE;
    bool takes_id = !prunes && action != ANEB__CACHE_ACTION__CACHE_ACTION_LIST &&
                    action != ANEB__CACHE_ACTION__CACHE_ACTION_VERIFY;
    if (takes_id && line->operand_count == 0)
        return report_usage(line, "ID is missing; `aneb cache ls` lists them");
    if (!takes_id && line->operand_count > 0)
        return report_usage(line, "unexpected '%s'", line->operands[0]);
    if (!prunes && option_text(line, &keep_option))
        return report_usage(line, "only `prune` takes --keep");
    return EXIT_DONE;
}

static int manage_cache(const command_line *line) {
    Aneb__CacheCommand order = ANEB__CACHE_COMMAND__INIT;
    order.action = (Aneb__CacheAction)line->action;
    if (check_usage(line, order.action) != EXIT_DONE)
        return EXIT_USAGE;
    const char *keep = option_text(line, &keep_option);
    order.keep_bytes = keep ? (uint64_t)parse_size(keep) : 0;
    if (line->operand_count > 0)
        order.program_id = (char *)line->operands[0];
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_CACHE;
    request.cache = &order;
    error_info error;
    json_t *answer = observer_ask_once(true, &request, &error);
    if (!answer)
        return report_error(&error);
    if (line->json)
        print_json(json_incref(answer));
    else
        print_text(order.action, answer);
    bool is_whole = json_array_size(json_object_get(answer, "damaged")) == 0;
    json_decref(answer);
    if (is_whole)
        return EXIT_DONE;
    error_set(&error, CODE_IO, "the damaged programs were discarded; load them from their files");
    return report_error(&error);
}

const command cache_command = {
    .name = "cache",
    .actions = "ls|rm|pin|unpin|prune|verify|clear", /* In the order of CacheAction. */
    .operands = "[ID]",
    .most_operands = 1,
    .summary = "List, trim or check the compile cache",
    .details = "  ls         List the programs\n"
               "  rm ID      Remove one\n"
               "  pin ID     Keep it from eviction\n"
               "  unpin ID   Undo that\n"
               "  prune      Evict all that is neither pinned nor in use, or down to --keep\n"
               "  verify     Hash every file; discard what is damaged, and exit 1 if any was\n"
               "  clear ID   Lift its quarantine, and forget refusals of it\n\n"
               "An ID can be cut to its first 8 digits.\n",
    .options = {&keep_option},
    .run = manage_cache,
};
