#include "daemon/broker/report/status.h"

#include <unistd.h>

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/clients/history.h"
#include "daemon/broker/loading/load.h"
#include "daemon/broker/objects/lane.h"
#include "daemon/broker/report/checkup.h"
#include "daemon/broker/report/health.h"
#include "daemon/broker/report/models.h"
#include "daemon/broker/workers/placement.h"
#include "daemon/os/json.h"

/* The meter is not read more often than this, however often the status is. */
#define POWER_INTERVAL (500 * MILLISECOND)

static json_t *seconds(int64_t time) {
    return json_real((double)time / SECOND);
}

static json_t *fraction(int64_t part, int64_t whole) {
    return json_real(whole <= 0 ? 0 : part >= whole ? 1 : (double)part / (double)whole);
}

static json_t *counter(const board_number *number) {
    return json_integer(board_get(number));
}

static json_t *app_name(int64_t index) {
    const app *owner = app_at(index);
    return json_text(owner ? owner->name : NULL);
}

/* Each status asks for the reading that the next will show. */
static json_t *power_watts(int64_t now) {
    static Aneb__Empty nothing = ANEB__EMPTY__INIT;
    static int64_t asked_at;
    device *unit = &devices[DEVICE_ANE];
    if (unit->worker && now - asked_at >= POWER_INTERVAL) {
        device_send(unit, COMMAND(READ_POWER, read_power, &nothing), NULL, 0);
        asked_at = now;
    }
    if (!board_get(&unit->board->has_power))
        return json_null();
    return json_real((double)board_get(&unit->board->microwatts) / 1e6);
}

/* NULL if nothing is happening at that post. */
static json_t *describe_activity(const device *unit, board_post post, int64_t now) {
    const board_activity *activity = &unit->board->activities[post];
    int64_t since = board_get(&activity->since);
    if (since == 0)
        return NULL;
    const placement *subject = placement_find(unit, (uint32_t)board_get(&activity->placement));
    return json_pack("{so so so}", "app", app_name(board_get(&activity->app)), "program",
                     json_text(subject ? subject->name : ""), "seconds",
                     seconds(now > since ? now - since : 0));
}

static void add_activities(json_t *entry, const device *unit, int64_t now) {
    json_t *running = json_array();
    for (board_post post = 0; post < POST_CPU_PART; post++)
        json_array_append_new(running, describe_activity(unit, post, now)); /* Which skips NULL. */
    json_put(entry, "running", running);
    json_t *compiling = describe_activity(unit, POST_COMPILE, now);
    json_put(entry, "compiling", compiling ? compiling : json_null());
}

static void add_totals(json_t *entry, const board_usage *usage) {
    json_put(entry, "evals", counter(&usage->evals));
    json_put(entry, "errors", counter(&usage->errors));
    json_put(entry, "device_seconds", seconds(board_get(&usage->device_time)));
}

/* An eval is posted only when it ends, and a device with one that hangs is not idle. */
static int64_t recent_busy_time(const board *notices, int64_t now) {
    int64_t earliest = now;
    for (board_post post = 0; post < POST_CPU_PART; post++) {
        int64_t since = board_get(&notices->activities[post].since);
        earliest = since && since < earliest ? since : earliest;
    }
    return board_recent_time(&notices->total, now) + (now - earliest);
}

static json_t *describe_device(const device *unit, int64_t now) {
    const board *notices = unit->board;
    bool is_unavailable = unit->unavailable.code != CODE_OK;
    int64_t window = board_recent_window(now);
    int64_t uptime = now - broker.started_at;
    json_t *entry = json_object();
    json_put(entry, "name", json_string(unit->name));
    json_put(entry, "available",
             is_unavailable || unit->has_opened ? json_boolean(!is_unavailable) : json_null());
    json_put(entry, "reason", json_text(is_unavailable ? unit->unavailable.message : NULL));
    json_put(entry, "standin", json_boolean(unit->is_standin));
    json_put(entry, "chip", json_text(unit->has_opened ? unit->chip : NULL));
    json_put(entry, "os_build", json_text(unit->has_opened ? unit->os_build : NULL));
    json_put(entry, "worker_pid",
             unit->worker ? json_integer(unit->worker->process->process.pid) : json_null());
    json_put(entry, "restarts", json_integer(unit->restarts));
    json_put(entry, "busy_share",
             fraction(recent_busy_time(notices, now), uptime < window ? uptime : window));
    add_totals(entry, &notices->total);
    json_put(entry, "loads", counter(&notices->loads));
    json_put(entry, "compiles", counter(&notices->compiles));
    json_put(entry, "queued", json_integer((json_int_t)lanes_queued(unit)));
    json_put(entry, "loaded_programs", counter(&notices->loaded_programs));
    json_put(entry, "load_slots", json_integer(unit->load_slots));
    json_put(entry, "loaded_bytes", counter(&notices->loaded_bytes));
    add_activities(entry, unit, now);
    json_put(entry, "power_watts", unit == &devices[DEVICE_ANE] ? power_watts(now) : json_null());
    return entry;
}

static json_t *describe_usage(const device *unit, const board_usage *usage, int64_t now) {
    uint32_t rival;
    json_t *entry = json_object();
    json_put(entry, "name", json_string(unit->name));
    add_totals(entry, usage);
    json_put(entry, "reloads", counter(&usage->reloads));
    json_put(entry, "queue_seconds", seconds(board_get(&usage->queue_time)));
    json_put(entry, "share",
             fraction(board_recent_time(usage, now), board_recent_time(&unit->board->total, now)));
    json_put(entry, "p50_us", json_real((double)board_latency(usage, 0.5) / MICROSECOND));
    json_put(entry, "p99_us", json_real((double)board_latency(usage, 0.99) / MICROSECOND));
    json_put(entry, "waited_behind",
             board_worst_rival(usage, &rival) ? app_name(rival) : json_null());
    return entry;
}

static void add_rank(json_t *entry, app_rank rank) {
    static const char *const names[] = {
        [ANEB__PRIORITY__PRIORITY_DEFAULT] = "default",
        [ANEB__PRIORITY__PRIORITY_INTERACTIVE] = "interactive",
        [ANEB__PRIORITY__PRIORITY_BACKGROUND] = "background",
    };
    json_put(entry, "priority", json_string(names[rank.priority]));
    json_put(entry, "weight", json_integer(rank.weight));
}

static void add_sessions(json_t *entry, const app *owner) {
    json_t *pids = json_array();
    table seen = {0};
    uint64_t bytes = 0;
    FOR_EACH (session, client, &owner->sessions, app_link) {
        if (!table_find(&seen, (uint64_t)client->pid))
            json_array_append_new(pids, json_integer(client->pid));
        table_put(&seen, (uint64_t)client->pid, client);
        bytes += client->account.used[QUOTA_BYTES];
    }
    table_clear(&seen, NULL);
    json_put(entry, "pids", pids);
    json_put(entry, "surface_bytes", json_integer((json_int_t)bytes));
}

static json_t *describe_app(const app *owner, int64_t now) {
    json_t *entry = json_object();
    json_put(entry, "name", json_text(owner->name));
    add_sessions(entry, owner);
    add_rank(entry, app_rank_of(owner, NULL));
    json_put(entry, "overridden", json_boolean(app_is_overridden(owner)));
    json_t *usages = json_array();
    for (const device *unit = devices; unit < devices + DEVICE_COUNT; unit++) {
        const board_usage *usage = &unit->board->apps[owner->index];
        if (unit->has_opened &&
            (board_get(&usage->evals) > 0 || board_get(&usage->device_time) > 0))
            json_array_append_new(usages, describe_usage(unit, usage, now));
    }
    json_put(entry, "devices", usages);
    return entry;
}

static json_t *describe_client(const session *client) {
    const uint64_t *used = client->account.used;
    json_int_t queued = 0;
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        queued += client->lanes[i] ? lane_queued(client->lanes[i]) : 0;
    json_t *entry = json_object();
    json_put(entry, "app", json_text(client->app->name));
    json_put(entry, "pid", json_integer(client->pid));
    add_rank(entry, app_rank_of(client->app, client));
    json_put(entry, "models", json_integer((json_int_t)used[QUOTA_MODELS]));
    json_put(entry, "surfaces", json_integer((json_int_t)used[QUOTA_SURFACES]));
    json_put(entry, "plans", json_integer((json_int_t)client->plan_count));
    json_put(entry, "surface_bytes", json_integer((json_int_t)used[QUOTA_BYTES]));
    json_put(entry, "queued", json_integer(queued));
    return entry;
}

static json_t *describe_cache(void) {
    cache_totals totals = cache_thread_totals();
    int64_t compiles = 0;
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        compiles += board_get(&devices[i].board->compiles);
    json_t *entry = json_object();
    json_put(entry, "folder", json_text(settings.cache_dir));
    json_put(entry, "programs", json_integer(totals.programs));
    json_put(entry, "bytes", json_integer(totals.bytes));
    json_put(entry, "budget_bytes", json_integer(settings.cache_bytes));
    json_put(entry, "hits", json_integer(broker.cache_hits));
    json_put(entry, "misses", json_integer(broker.cache_misses));
    json_put(entry, "imports", json_integer(broker.imports));
    json_put(entry, "compiles", json_integer(compiles));
    json_put(entry, "evictions", json_integer(broker.evictions));
    json_put(entry, "uploaded_bytes", json_integer(broker.uploaded_bytes));
    json_put(entry, "quarantined", json_integer(totals.quarantined));
    json_put(entry, "wrong_numbers", json_integer(totals.miscomputed));
    return entry;
}

static json_t *describe_load(const load *work, int64_t now) {
    json_t *entry = json_object();
    json_put(entry, "id", json_string(work->order.program_id));
    json_put(entry, "name", json_text(work->order.name));
    json_put(entry, "app", json_text(work->order.client->app->name));
    json_put(entry, "device", json_string(work->device->name));
    json_put(entry, "state", json_string(load_state_name(work->state)));
    json_put(entry, "seconds", seconds(now - work->started_at));
    return entry;
}

static void add_lists(json_t *status, int64_t now) {
    json_t *entries = json_array();
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        json_array_append_new(entries, describe_device(&devices[i], now));
    json_put(status, "devices", entries);
    entries = json_array();
    FOR_EACH (app, owner, &apps, link)
        json_array_append_new(entries, describe_app(owner, now));
    json_put(status, "apps", entries);
    entries = json_array();
    FOR_EACH (session, client, &broker.clients, link)
        json_array_append_new(entries, describe_client(client));
    json_put(status, "clients", entries);
    entries = json_array();
    FOR_EACH (load, work, &loads, link)
        json_array_append_new(entries, describe_load(work, now));
    json_put(status, "loads", entries);
}

static void reply_with_status(void *context) {
    call *asked = context;
    int64_t now = clock_now();
    json_t *status = json_object();
    json_put(status, "pid", json_integer(getpid()));
    json_put(status, "version", json_string(ANEB_RELEASE));
    json_put(status, "uptime_seconds", seconds(now - broker.started_at));
    json_put(status, "socket", json_text(settings.socket));
    health_add(status, now);
    add_lists(status, now);
    json_put(status, "models", models_to_json());
    json_put(status, "cache", describe_cache());
    json_put(status, "errors", history_to_json());
    json_put(status, "settings", settings_to_json());
    /* A status is far more work than its request, so the session's next one waits its turn. */
    connection_pause(&asked->session->connection, false);
    connection_yield(&asked->session->connection);
    call_reply_json(asked, status, NULL);
}

bool handle_status(call *asked, error_info *error) {
    (void)error;
    connection_pause(&asked->session->connection, true);
    checkup_run(reply_with_status, asked);
    return true;
}
