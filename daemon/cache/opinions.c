#include "daemon/cache/opinions.h"

#include "proto/base/text.h"

void cache_find_opinion(cache *store, const opinion_subject *subject, stored_opinion *out) {
    sqlite3_stmt *row = database_query(
        &store->index,
        "SELECT wrong FROM opinions WHERE variant = ? AND function = ? AND platform = ?", "ttt",
        subject->variant, subject->function, subject->platform);
    out->is_known = database_row(&store->index, row);
    text_copy(out->wrong, sizeof out->wrong, out->is_known ? database_text(row, 0) : "");
    if (out->is_known)
        sqlite3_reset(row);
}

void cache_set_opinion(cache *store, const opinion_subject *subject, const char *wrong) {
    database_run(&store->index,
                 "INSERT OR REPLACE INTO opinions SELECT key, ?, ?, ? FROM variants WHERE key = ?",
                 "tttt", subject->function, subject->platform, wrong, subject->variant);
}

void cache_drop_wrong_opinions(cache *store, const char *key_or_id) {
    database_run(&store->index, "DELETE FROM opinions WHERE wrong != '' AND instr(variant, ?) = 1",
                 "t", key_or_id);
}

void cache_drop_lapsed_opinions(cache *store, const char *platform) {
    database_run(&store->index, "DELETE FROM opinions WHERE platform != ?", "t", platform);
}
