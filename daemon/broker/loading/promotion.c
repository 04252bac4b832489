#include "daemon/broker/loading/promotion.h"

#include <stdlib.h>

#include "daemon/broker/clients/app.h"
#include "daemon/os/memory.h"

/* An app may have a burst of compiles, and then one for each such time. */
#define TIME_PER_PROMOTION (60 * SECOND)

enum {
    SIGHTINGS_NEEDED = 3,
    BURST = 8,
    MOST_PROMOTED = 8 /* In one family. load.c limits those that the cache keeps of a program. */
};

typedef struct {
    family *models;
    sighting *seen;
} promotion;

static bool is_kept(const sighting *seen) {
    return seen->is_promoting || seen->promoted;
}

/* Takes the place of the one that came longest ago, if it is new. */
static sighting *find_sighting(family *models, uint64_t key) {
    sighting *oldest = NULL;
    for (sighting *seen = models->sightings; seen < models->sightings + FAMILY_SIGHTINGS; seen++) {
        if (seen->count > 0 && seen->key == key)
            return seen;
        if (!is_kept(seen) && (!oldest || seen->last_turn < oldest->last_turn))
            oldest = seen;
    }
    free(oldest->refusal);
    *oldest = (sighting){.key = key};
    return oldest;
}

static size_t count_kept(const family *models) {
    size_t count = 0;
    for (size_t i = 0; i < FAMILY_SIGHTINGS; i++)
        count += is_kept(&models->sightings[i]);
    return count;
}

static void on_loaded(void *context, const load *result, const error_info *error) {
    promotion *job = context;
    app *owner = result->order.client->app;
    owner->is_promoting = false;
    job->seen->is_promoting = false;
    if (error) {
        job->seen->refusal = copy_string(error->message);
    } else {
        job->seen->promoted = placement_retain(result->placement);
        job->seen->function = result->function;
        owner->promoted_until -= result->compiled ? 0 : TIME_PER_PROMOTION;
    }
    model_family_release(&job->models->shared);
    free(job);
}

static bool take_ration(app *owner) {
    int64_t now = clock_now();
    int64_t from = owner->promoted_until > now ? owner->promoted_until : now;
    if (owner->is_promoting || from - now > (BURST - 1) * TIME_PER_PROMOTION)
        return false;
    owner->is_promoting = true;
    owner->promoted_until = from + TIME_PER_PROMOTION;
    return true;
}

static void promote(family *models, session *client, const selection *choice, sighting *seen) {
    seen->is_promoting = true;
    models->shared.references++;
    load_order order = family_order(models, client, choice);
    order.is_unasked = true;
    order.is_promotion = true;
    order.waits_for_split = true;
    order.done = on_loaded;
    order.context = copy_bytes(&(promotion){models, seen}, sizeof(promotion));
    load_start(&order);
}

static bool has_state(const family *models) {
    const Aneb__VariantFunction *function = models->base->source.description->functions[0];
    for (size_t i = 0; i < function->n_ports; i++) {
        if (function->ports[i]->port->role == ANEB__ROLE__ROLE_STATE)
            return true;
    }
    return false;
}

const sighting *promotion_note(family *models, session *client, const selection *choice,
                               const char *key) {
    sighting *seen = find_sighting(models, table_key(key));
    /* Every conversation passes through the same lengths of its cache, and stays at none. */
    if (seen->last_turn != models->turns && has_state(models))
        seen->count = 0;
    seen->last_turn = ++models->turns;
    seen->count += seen->count < SIGHTINGS_NEEDED;
    if (seen->count < SIGHTINGS_NEEDED || is_kept(seen) || seen->refusal)
        return seen;
    if (count_kept(models) == MOST_PROMOTED)
        seen->refusal = format_string(
            "%d shapes of this model are on the ANE already; pad the inputs to fewer shapes, or "
            "name this one when you load the model",
            MOST_PROMOTED);
    else if (take_ration(client->app))
        promote(models, client, choice, seen);
    return seen;
}
