#include "daemon/broker/overrides.h"

#include <stdlib.h>

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/objects/lane.h"
#include "daemon/os/memory.h"

enum {
    MOST_OVERRIDES = 1024
};

bool overrides_restore(cache *store, error_info *error) {
    sqlite3_stmt *row = database_query(
        &store->index,
        "SELECT name, priority, weight FROM apps WHERE priority BETWEEN -1 AND 2 AND "
        "(weight = -1 OR weight BETWEEN 1 AND ?) LIMIT ?",
        "ii", (int64_t)APP_HEAVIEST, (int64_t)MOST_OVERRIDES);
    while (database_row(&store->index, row)) {
        app *owner = require_memory(app_find_or_add(database_text(row, 0), error));
        owner->priority_override = sqlite3_column_int64(row, 1);
        owner->weight_override = sqlite3_column_int64(row, 2);
    }
    return database_check(&store->index, error);
}

typedef struct {
    call *asked;
    app copy;
    size_t sessions;
    error_info error;
} override_job;

static json_t *describe_change(const char *name, size_t sessions) {
    return json_pack("{ss sI}", "name", name, "sessions", (json_int_t)sessions);
}

static void store_override(cache *store, void *context) {
    override_job *job = context;
    const app *owner = &job->copy;
    if (app_is_overridden(owner))
        database_run(&store->index, "INSERT OR REPLACE INTO apps VALUES (?, ?, ?)", "tii",
                     owner->name, owner->priority_override, owner->weight_override);
    else
        database_run(&store->index, "DELETE FROM apps WHERE name = ?", "t", owner->name);
    if (!database_check(&store->index, &job->error))
        error_set(&job->error, job->error.code,
                  "the change holds only until the daemon exits, because %s", job->error.message);
}

static void on_override_stored(void *context) {
    override_job *job = context;
    call_reply_json(job->asked,
                    job->error.code ? NULL : describe_change(job->copy.name, job->sessions),
                    &job->error);
    free(job);
}

static bool has_room_for_override(const app *owner, error_info *error) {
    size_t count = 0;
    FOR_EACH (app, other, &apps, link)
        count += other != owner && app_is_overridden(other);
    return count < MOST_OVERRIDES ||
           FAIL(error, CODE_LIMIT, "%d apps have overrides; drop some with `aneb app reset`",
                MOST_OVERRIDES);
}

static bool override(call *asked, const char *name, error_info *error) {
    const Aneb__AppCommand *command = asked->request->app;
    bool resets = command->action == ANEB__APP_ACTION__APP_ACTION_RESET;
    app *owner = app_check_rank(command->priority, command->weight, error)
                     ? app_find_or_add(name, error)
                     : NULL;
    if (!owner || (!resets && !has_room_for_override(owner, error)))
        return false;
    if (resets || command->set_priority)
        owner->priority_override = resets ? NO_OVERRIDE : (int64_t)command->priority;
    if (resets || command->weight)
        owner->weight_override = resets ? NO_OVERRIDE : (int64_t)command->weight;
    FOR_EACH (session, client, &owner->sessions, app_link) {
        for (size_t i = 0; i < DEVICE_COUNT; i++)
            lane_update_rank(client->lanes[i]);
    }
    override_job *job = allocate(sizeof *job);
    *job = (override_job){.asked = asked, .copy = *owner, .sessions = owner->sessions.count};
    cache_thread_run(store_override, on_override_stored, job);
    return true;
}

static bool kick(call *asked, const char *name, error_info *error) {
    app *owner = app_find(name);
    if (!owner || owner->sessions.count == 0)
        return FAIL(error, CODE_NOT_FOUND,
                    "no app named \"%s\" is connected; `aneb status` lists them", name);
    call_reply_json(asked, describe_change(name, owner->sessions.count), NULL);
    error_set(error, CODE_DISCONNECTED, "an operator ended this session with `aneb app kick`");
    FOR_EACH (session, client, &owner->sessions, app_link)
        session_end(client, error);
    return true;
}

bool handle_app(call *asked, error_info *error) {
    const Aneb__AppCommand *command = asked->request->app;
    char name[APP_NAME_SIZE];
    if (!app_clean_name(command->name, name, error))
        return false;
    if (!name[0])
        return FAIL(error, CODE_INVALID_ARGUMENT, "name the app; `aneb status` lists them");
    switch (command->action) {
    case ANEB__APP_ACTION__APP_ACTION_SET:
    case ANEB__APP_ACTION__APP_ACTION_RESET:
        return override(asked, name, error);
    case ANEB__APP_ACTION__APP_ACTION_KICK:
        return kick(asked, name, error);
    default:
        return FAIL(error, CODE_UNSUPPORTED, "this daemon does not know that action; upgrade it");
    }
}
