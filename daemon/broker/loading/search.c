#include "daemon/broker/loading/search.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/broker/base/cache_thread.h"
#include "daemon/cache/eviction.h"
#include "daemon/cache/op_verdicts.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "import.pb-c.h"

/* A search that found nothing is stored as this device's refusal of the variant. */
#define SEARCH_DEVICE "search"

enum {
    MOST_KINDS = 2000,
    MOST_CONTROLS = 2
};

typedef struct {
    list_link link;
    search_done *done;
    void *context;
} waiter;

typedef struct {
    list_link link;
    list waiters;
    load_order order; /* Of the load that was refused. */
    char key[CACHE_KEY_SIZE];
    char platform[sizeof devices->platform];
    name_list kinds;
    bool is_by_numbers;

    /* The suspects are the kinds from `low` up to `high`. Those from `first` up to `end` are on
     * trial. */
    size_t low;
    size_t high;
    size_t first;
    size_t end;
    bool is_compiler_sound;
    const char *culprit; /* A kind that was refused alone. */
    bool was_cut_short;
} search;

static list searches;

static void ignore_result(void *context, const load *result, const error_info *error) {
    (void)context;
    (void)result;
    (void)error;
}

static void finish(void *context) {
    search *work = context;
    list_remove(&work->link);
    if (work->culprit && work->waiters.count == 0 && broker.phase == BROKER_SERVING) {
        work->order.waits_for_split = true;
        load_start(&work->order);
    }
    for (waiter *next; (next = list_take(&work->waiters)); free(next))
        next->done(next->context, work->culprit);
    cache_thread_post(cache_release, work->order.program_id);
    broker.open_jobs--;
    session_release(work->order.client);
    selection_free(&work->order.choice);
    names_free(&work->kinds);
    free((char *)work->order.program_id);
    free((char *)work->order.name);
    free(work);
}

/* Once two forms of an op have been refused in one program, the op is kept out of it, since a
 * search for every form could take dozens of failed compiles. */
static bool is_second_form(const search *work) {
    size_t length = strcspn(work->culprit, ":");
    const name_list *earlier = &work->order.choice.verdicts;
    for (size_t i = 0; work->culprit[length] && i < earlier->count; i++) {
        if (strncmp(earlier->names[i], work->culprit, length + 1) == 0)
            return true;
    }
    return false;
}

static void store_verdict(cache *store, void *context) {
    const search *work = context;
    if (!work->culprit) {
        if (!work->was_cut_short)
            cache_add_refusal(store, &(verdict_subject){work->key, SEARCH_DEVICE, work->platform},
                              "no single op is to blame");
        return;
    }
    const char *verdict = work->is_by_numbers ? "rough" : "no";
    cache_set_op_verdict(store, work->platform, &(op_verdict){work->culprit, "", verdict});
    cache_drop_wrong_opinions(store, work->key); /* No load will choose that variant again. */
    if (!is_second_form(work))
        return;
    char *name = format_string("%.*s", (int)strcspn(work->culprit, ":"), work->culprit);
    cache_set_op_verdict(store, work->platform,
                         &(op_verdict){name, work->order.program_id, verdict});
    free(name);
}

static void conclude(search *work) {
    if (!work->is_compiler_sound || work->was_cut_short)
        work->culprit = NULL;
    if (work->culprit)
        log_write(LOG_LEVEL_WARNING, "the ANE %s %s in %s, so it will run on the CPU",
                  work->is_by_numbers ? "gives wrong numbers for" : "refuses", work->culprit,
                  work->order.name);
    cache_thread_change(store_verdict, finish, work);
}

static void take_result(search *work, bool is_refused) {
    if (is_refused && work->end - work->first == 1)
        work->culprit = work->kinds.names[work->first];
    if (!work->is_compiler_sound) {
        work->high--;
        work->is_compiler_sound = !is_refused;
    } else if (is_refused) {
        work->high = work->end;
    } else {
        work->low = work->end;
    }
}

static void try_next(search *work);

static void on_trial_done(void *context, const load *result, const error_info *error) {
    search *work = context;
    if (result->holds_variant)
        cache_thread_post(cache_expire_variant, result->key);
    work->was_cut_short = error && error->code != CODE_REFUSED && error->code != CODE_QUARANTINED;
    /* A trial that Apple refuses says nothing against its numbers. */
    if (!work->was_cut_short)
        take_result(work, error && (!work->is_by_numbers || result->state == LOAD_EXAMINING));
    try_next(work);
}

static void try_next(search *work) {
    work->was_cut_short |= broker.phase != BROKER_SERVING;
    bool is_decided = work->is_compiler_sound ? work->culprit != NULL
                                              : work->kinds.count - work->high == MOST_CONTROLS;
    if (is_decided || work->was_cut_short || work->low == work->high) {
        conclude(work);
        return;
    }
    work->first = work->is_compiler_sound ? work->low : work->high - 1;
    work->end = work->is_compiler_sound ? (work->low + work->high + 1) / 2 : work->high;
    load_order trial = work->order;
    trial.device = ANEB__DEVICE__DEVICE_ANE;
    trial.is_examined = work->is_by_numbers;
    trial.choice.is_whole = true;
    trial.choice.function = NULL;
    trial.choice.trial_kinds =
        (name_list){work->kinds.names + work->first, work->end - work->first};
    trial.done = on_trial_done;
    trial.context = work;
    load_start(&trial);
}

static search *start_search(const load *refused, const Aneb__VariantDescription *split) {
    search *work = allocate(sizeof *work);
    work->order = (load_order){
        .client = session_retain(refused->order.client),
        .program_id = copy_string(refused->order.program_id),
        .name = copy_string(refused->order.name),
        .choice = selection_copy(&refused->order.choice),
        .is_unasked = true,
        .done = ignore_result,
    };
    memcpy(work->key, refused->key, sizeof work->key);
    memcpy(work->platform, refused->platform, sizeof work->platform);
    for (size_t i = 0; i < split->n_ane_kinds; i++)
        names_add(&work->kinds, split->ane_kinds[i]);
    work->high = work->kinds.count;
    work->is_by_numbers = refused->is_miscomputed;
    cache_thread_post(cache_hold, work->order.program_id);
    broker.open_jobs++;
    list_append(&searches, &work->link, work);
    try_next(work);
    return work;
}

/* An app gets one search at a time that nobody waits for, so that it cannot pile them up. */
bool search_join(const load *refused, const Aneb__VariantDescription *split, search_done *done,
                 void *context) {
    search *found = NULL;
    bool has_other = false;
    FOR_EACH (search, work, &searches, link) {
        found = strcmp(work->key, refused->key) == 0 ? work : found;
        has_other |= work->order.client->app == refused->order.client->app;
    }
    if (!found &&
        (split->n_ane_kinds < 2 || split->n_ane_kinds > MOST_KINDS || (has_other && !done)))
        return false;
    found = found ? found : start_search(refused, split);
    if (done) {
        waiter *next = copy_bytes(&(waiter){.done = done, .context = context}, sizeof *next);
        list_append(&found->waiters, &next->link, next);
    }
    return true;
}

bool search_has_failed(cache *store, const verdict_subject *refused) {
    error_info verdict;
    return !cache_check_verdict(
        store, &(verdict_subject){refused->variant, SEARCH_DEVICE, refused->platform}, &verdict);
}
