#include "daemon/broker/loading/load.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/broker/loading/importer.h"
#include "daemon/broker/loading/maintenance.h"
#include "daemon/broker/loading/resolve.h"
#include "daemon/broker/loading/selection.h"
#include "daemon/broker/objects/model.h"
#include "daemon/cache/variants.h"
#include "daemon/os/memory.h"

/* An import that keeps being lost again means that something is eating the cache. */
enum {
    MOST_IMPORTS = 3
};

typedef struct {
    call *asked;
    resolution *program;
    selection choice;
    bool holds_variant;
    bool is_imported;
    bool was_damaged;
    unsigned imports;
    variant source;
    size_t function;

    device *device;
    char platform[sizeof devices->platform];
    placement *placement;
    bool compiled;
    error_info fallback; /* Why the ANE was passed over. */
    error_info error;
} job;

static void find_variant(void *context);
static void try_device(job *work, device *unit);

static void free_job(job *work, app *owner) {
    if (work->placement)
        placement_release(work->placement);
    if (work->holds_variant)
        cache_thread_post(cache_release, work->choice.key);
    resolve_finish(owner, work->program);
    variant_close(&work->source);
    names_free(&work->choice.options);
    free(work);
}

static void fail(job *work, const error_info *error) {
    app *owner = work->asked->session->app;
    char id[SHA256_TEXT_SIZE];
    memcpy(id, work->program->id, sizeof id);
    bool is_invalid = error->code == CODE_INVALID_MODEL;
    call_finish(work->asked, error);
    free_job(work, owner);
    if (is_invalid)
        cache_thread_post(cache_discard_if_useless, id);
}

static void record_use(cache *store, void *context) {
    const job *work = context;
    if (work->compiled)
        cache_index_variant(store, work->choice.key);
    cache_note_use(store, work->choice.key);
}

static void reply(void *context) {
    job *work = context;
    session *client = work->asked->session;
    app *owner = client->app;
    if (!quota_take(&client->account, QUOTA_MODELS, 1, &work->error)) {
        fail(work, &work->error);
        return;
    }
    Aneb__Model facts = ANEB__MODEL__INIT;
    facts.cached = !work->compiled;
    facts.fallback_reason = work->fallback.message;
    broker.cache_hits += facts.cached;
    broker.cache_misses += !facts.cached;
    model_create_and_reply(work->asked, work->placement, work->function, &facts);
    free_job(work, owner);
}

static void device_failed(job *work, const error_info *error) {
    if (work->placement)
        placement_release(work->placement);
    work->placement = NULL;
    bool may_fall_back = work->asked->request->load->device == ANEB__DEVICE__DEVICE_AUTO &&
                         work->device == &devices[DEVICE_ANE] && broker.phase == BROKER_SERVING;
    if (may_fall_back) {
        work->fallback = *error;
        try_device(work, &devices[DEVICE_CPU]);
        return;
    }
    work->error = *error;
    if (work->fallback.code != CODE_OK && work->fallback.code != CODE_UNAVAILABLE)
        error_set(&work->error, error->code, "%s\nThe ANE was tried first: %s", error->message,
                  work->fallback.message);
    fail(work, &work->error);
}

static verdict_subject subject_of(const job *work) {
    return (verdict_subject){work->choice.key, work->device->name, work->platform};
}

static void record_refusal(cache *store, void *context) {
    const job *work = context;
    verdict_subject subject = subject_of(work);
    cache_add_refusal(store, &subject, work->error.message);
}

static void on_refusal_recorded(void *context) {
    job *work = context;
    device_failed(work, &work->error);
}

static void on_warm(void *context, const Aneb__Loaded *loaded, const error_info *error) {
    job *work = context;
    if (!error) {
        placement_set_tensors(work->placement, loaded);
        work->compiled = loaded->compiled;
        cache_thread_change(record_use, reply, work);
    } else if (error->code == CODE_REFUSED && work->device == &devices[DEVICE_ANE]) {
        work->error = *error;
        cache_thread_run(record_refusal, on_refusal_recorded, work);
    } else {
        device_failed(work, error);
    }
}

/* Each placement takes over an open variant, so one is read for each device that is tried. */
static void check_verdict(cache *store, void *context) {
    job *work = context;
    verdict_subject subject = subject_of(work);
    path_buffer folder;
    work->error.code = CODE_OK;
    if (cache_check_verdict(store, &subject, &work->error) && !work->source.folder)
        variant_open(cache_path(store, CACHE_VARIANTS, work->choice.key, folder), &work->source,
                     &work->error);
}

static bool find_function(job *work) {
    for (work->function = 0; work->function < work->source.function_count; work->function++) {
        if (strcmp(work->source.functions[work->function].name, work->choice.function) == 0)
            return true;
    }
    return FAIL(&work->error, CODE_INVALID_ARGUMENT,
                "the function %s has inputs without a default shape; give their shapes",
                work->choice.function);
}

static void on_verdict(void *context) {
    job *work = context;
    if (work->error.code == CODE_OK && !find_function(work)) {
        fail(work, &work->error);
        return;
    }
    if (work->error.code == CODE_OK && work->device == &devices[DEVICE_CPU] &&
        work->source.description->cpu_refusal[0])
        error_set(&work->error, CODE_REFUSED, "%s", work->source.description->cpu_refusal);
    if (work->error.code != CODE_OK) {
        device_failed(work, &work->error);
        return;
    }
    work->placement = placement_share(work->device, work->choice.key);
    if (!work->placement)
        work->placement = placement_create(work->device, &work->source, work->program->name);
    device_warm(work->device, work->placement->id, work->asked->session, on_warm, work);
}

static void on_device_open(void *context, const Aneb__Loaded *loaded, const error_info *error) {
    (void)loaded;
    job *work = context;
    if (error) {
        device_failed(work, error);
        return;
    }
    memcpy(work->platform, work->device->platform, sizeof work->platform);
    cache_thread_run(check_verdict, on_verdict, work);
}

static void try_device(job *work, device *unit) {
    work->device = unit;
    device_sync(unit, on_device_open, work);
}

static void on_imported(void *context, const error_info *error) {
    if (error)
        fail(context, error);
    else
        find_variant(context);
}

static void on_variant_looked_up(void *context) {
    job *work = context;
    bool is_for_cpu = work->asked->request->load->device == ANEB__DEVICE__DEVICE_CPU;
    if (work->was_damaged)
        placements_mark_stale(work->choice.key);
    if (work->error.code == CODE_OK && !work->is_imported && ++work->imports > MOST_IMPORTS)
        error_set(&work->error, CODE_IO,
                  "the imported model keeps vanishing from the cache; check its disk");
    if (work->error.code == CODE_AGAIN)
        maintenance_after(find_variant, work);
    else if (work->error.code != CODE_OK)
        fail(work, &work->error);
    else if (!work->is_imported)
        importer_import(work->program->id, work->choice.key, &work->choice.options,
                        (import_asker){work->asked->session->app, on_imported, work});
    else
        try_device(work, &devices[is_for_cpu ? DEVICE_CPU : DEVICE_ANE]);
}

static void look_up_variant(cache *store, void *context) {
    job *work = context;
    if (work->holds_variant)
        cache_release(store, work->choice.key);
    work->holds_variant = cache_find_variant(store, work->choice.key, &work->is_imported,
                                             &work->was_damaged, &work->error);
    if (work->holds_variant)
        work->error.code = CODE_OK;
}

static void find_variant(void *context) {
    cache_thread_run(look_up_variant, on_variant_looked_up, context);
}

static void on_program(call *asked, resolution *program) {
    job *work = allocate(sizeof *work);
    work->asked = asked;
    work->program = program;
    if (selection_make(program, asked->request->load, &work->choice, &work->error))
        find_variant(work);
    else
        fail(work, &work->error);
}

bool handle_load(call *asked, error_info *error) {
    const Aneb__Load *request = asked->request->load;
    if ((unsigned)request->device > ANEB__DEVICE__DEVICE_CPU)
        return FAIL(error, CODE_UNSUPPORTED,
                    "this daemon knows the devices auto, ane and cpu only");
    if (asked->session->account.used[QUOTA_MODELS] >= (uint64_t)settings.max_models)
        return quota_take(&asked->session->account, QUOTA_MODELS, 1, error);
    return resolve_source(asked, request->source, on_program, error);
}
