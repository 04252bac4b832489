#include "daemon/broker/clients/app.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/objects/lane.h"
#include "daemon/os/memory.h"
#include "daemon/os/process.h"
#include "proto/base/text.h"

enum {
    HEAVIEST = 1000,
    REMEMBERED_APPS = 1024,
    MOST_OVERRIDES = 1024
};

list apps;
static app *by_index[BOARD_APPS];

app *app_at(int64_t index) {
    return index >= 0 && index < BOARD_APPS ? by_index[index] : NULL;
}

bool app_is_overridden(const app *owner) {
    return owner->priority_override != NO_OVERRIDE || owner->weight_override != NO_OVERRIDE;
}

static app *find_app(const char *name) {
    FOR_EACH (app, owner, &apps, link) {
        if (strcmp(owner->name, name) == 0)
            return owner;
    }
    return NULL;
}

static void forget_oldest_unused(void) {
    FOR_EACH (app, owner, &apps, link) {
        if (owner->references > 0 || app_is_overridden(owner))
            continue;
        for (size_t i = 0; i < DEVICE_COUNT; i++)
            memset(&devices[i].board->apps[owner->index], 0, sizeof(board_usage));
        by_index[owner->index] = NULL;
        list_remove(&owner->link);
        free(owner);
        return;
    }
}

static app *find_or_add_app(const char *name, error_info *error) {
    app *owner = find_app(name);
    if (owner)
        return owner;
    if (apps.count >= REMEMBERED_APPS + broker.clients.count)
        forget_oldest_unused();
    if (apps.count == BOARD_APPS) {
        error_set(error, CODE_BUSY, "%d apps have work under way; try again later", BOARD_APPS);
        return NULL;
    }
    owner = allocate(sizeof *owner);
    *owner = (app){
        .last_asked.weight = 1, .priority_override = NO_OVERRIDE, .weight_override = NO_OVERRIDE};
    text_copy(owner->name, sizeof owner->name, name);
    while (by_index[owner->index])
        owner->index++;
    by_index[owner->index] = owner;
    list_append(&apps, &owner->link, owner);
    return owner;
}

static bool check_rank(int64_t priority, int64_t weight, error_info *error) {
    if (priority < 0 || priority > ANEB__PRIORITY__PRIORITY_BACKGROUND)
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "the priority must be interactive, default or background");
    return weight <= HEAVIEST ||
           FAIL(error, CODE_INVALID_ARGUMENT, "the weight must be from 1 to %d", HEAVIEST);
}

static bool clean_name(const char *given, char out[APP_NAME_SIZE], error_info *error) {
    text_copy(out, APP_NAME_SIZE, given);
    return strlen(given) < APP_NAME_SIZE ||
           FAIL(error, CODE_INVALID_ARGUMENT, "an app's name must be at most %d bytes long",
                APP_NAME_SIZE - 1);
}

bool app_join(session *client, const Aneb__Hello *hello, error_info *error) {
    char name[APP_NAME_SIZE];
    if (!check_rank(hello->priority, hello->weight, error) || !clean_name(hello->app, name, error))
        return false;
    if (!name[0] && !process_name(client->pid, name, sizeof name))
        text_copy(name, sizeof name, "unknown");
    app *owner = find_or_add_app(name, error);
    if (!owner)
        return false;
    client->app = owner;
    client->asked_priority = hello->priority;
    client->asked_weight = hello->weight ? hello->weight : 1;
    owner->last_asked = (app_rank){client->asked_priority, client->asked_weight};
    owner->references++;
    list_append(&owner->sessions, &client->app_link, client);
    list_append(&apps, &owner->link, owner);
    return true;
}

void app_release(app *owner) {
    owner->references--;
}

app_rank app_rank_of(const app *owner, const session *client) {
    app_rank rank =
        client ? (app_rank){client->asked_priority, client->asked_weight} : owner->last_asked;
    if (owner->priority_override != NO_OVERRIDE)
        rank.priority = (Aneb__Priority)owner->priority_override;
    if (owner->weight_override != NO_OVERRIDE)
        rank.weight = (uint32_t)owner->weight_override;
    return rank;
}

bool apps_restore(cache *store, error_info *error) {
    sqlite3_stmt *row = database_query(
        &store->index,
        "SELECT name, priority, weight FROM apps WHERE priority BETWEEN -1 AND 2 AND "
        "(weight = -1 OR weight BETWEEN 1 AND ?) LIMIT ?",
        "ii", (int64_t)HEAVIEST, (int64_t)MOST_OVERRIDES);
    while (database_row(&store->index, row)) {
        app *owner = require_memory(find_or_add_app(database_text(row, 0), error));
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
    app *owner =
        check_rank(command->priority, command->weight, error) ? find_or_add_app(name, error) : NULL;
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
    app *owner = find_app(name);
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
    if (!clean_name(command->name, name, error))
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
