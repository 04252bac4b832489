/* Apps: the names under which sessions share device time and are counted. An app outlives its
 * sessions, so that its counters do. */
#pragma once

#include "daemon/broker/clients/call.h"
#include "daemon/cache/cache.h"

enum {
    APP_NAME_SIZE = 129,
    NO_OVERRIDE = -1
};

typedef struct {
    Aneb__Priority priority;
    uint32_t weight;
} app_rank;

typedef struct app {
    uint32_t index; /* Its place on the boards. */
    char name[APP_NAME_SIZE];
    list_link link;
    unsigned references; /* Sessions, which linger while their loads finish. */
    list sessions;
    size_t loads;
    size_t running_imports;
    app_rank last_asked;
    int64_t priority_override;
    int64_t weight_override;
} app;

/* All of them, the one that connected longest ago first. */
extern list apps;

/* Reads the stored overrides. Call it before the cache's thread starts. */
bool apps_restore(cache *store, error_info *error);

bool app_join(session *client, const Aneb__Hello *hello, error_info *error);
void app_release(app *owner);

bool app_is_overridden(const app *owner);

/* NULL if no app has that place now. */
app *app_at(int64_t index);

/* What is in force for a session, or for the app's newest if that is NULL. */
app_rank app_rank_of(const app *owner, const session *client);

request_handler handle_app;
