#include "daemon/cache/op_verdicts.h"

#include "daemon/cache/probe_results.h"

void cache_set_op_verdict(cache *store, const char *platform, const op_verdict *found) {
    database_run(&store->index, "DELETE FROM op_verdicts WHERE platform != ?", "t", platform);
    database_run(&store->index, "INSERT OR REPLACE INTO op_verdicts VALUES (?, ?, ?, ?)", "tttt",
                 platform, found->kind, found->program, found->verdict);
}

void cache_list_op_verdicts(cache *store, const char *platform, const char *program_id,
                            name_list *out) {
    cache_take_probe_results(store, platform);
    sqlite3_stmt *rows =
        database_query(&store->index,
                       "SELECT kind || '=' || verdict FROM op_verdicts WHERE "
                       "platform = ? AND program IN ('', ?) ORDER BY kind, program",
                       "tt", platform, program_id);
    while (database_row(&store->index, rows))
        names_add(out, database_text(rows, 0));
}

void cache_clear_op_verdicts(cache *store, const char *program_id) {
    database_run(&store->index, "DELETE FROM op_verdicts WHERE program = ? OR instr(kind, ':')",
                 "t", program_id);
}
