#include "daemon/engine/ane/model.h"

#include <stdlib.h>
#include <time.h>

#include "daemon/engine/ane/failure.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "proto/system/clock.h"

/* Powering down takes the engine up to 15 ms, in which it cancels the evals that arrive. */
enum {
    RETRIES = 8,
    RETRY_PAUSE = 3 * MILLISECOND,
};

static bool explain(object nserror, failure_step step, error_info *error) {
    apple_failure failure;
    failure_read(nserror, &failure);
    failure_explain(&failure, step, error);
    return false;
}

typedef struct {
    apple_model *model;
    const char *key;
} creation;

static bool create(void *context, error_info *error) {
    const creation *job = context;
    apple_model *model = job->model;
    if (!model->route->open(error))
        return false;
    model->object = ns_retain(model->route->create(model->folder, job->key, error));
    return model->object != NULL;
}

bool model_open(const model_route *route, const char *folder, const char *key, apple_model *out,
                error_info *error) {
    *out = (apple_model){.route = route, .folder = copy_string(folder)};
    if (ns_protect(create, &(creation){out, key}, error))
        return true;
    model_close(out);
    return false;
}

static bool unload(void *context, error_info *error) {
    const apple_model *model = context;
    object nserror = NULL;
    return model->route->unload(model->object, &nserror) || explain(nserror, STEP_UNLOAD, error);
}

void model_close(apple_model *model) {
    error_info error;
    if (model->is_loaded && !ns_protect(unload, model, &error))
        log_write(LOG_LEVEL_INFO, "%s", error.message);
    ns_release(model->object);
    free(model->folder);
    *model = (apple_model){0};
}

static bool find_compiled(void *context, error_info *error) {
    const apple_model *model = context;
    return model->route->has_compiled(model->object) ||
           FAIL(error, CODE_NOT_FOUND, "Apple has no compiled copy of %s", model->folder);
}

bool model_find_compiled(apple_model *model, error_info *error) {
    return ns_protect(find_compiled, model, error);
}

static bool compile(void *context, error_info *error) {
    const apple_model *model = context;
    if (model->route->stage && !model->route->stage(model->object, model->folder, error))
        return false;
    object nserror = NULL;
    return model->route->compile(model->object, &nserror) || explain(nserror, STEP_COMPILE, error);
}

bool model_compile(apple_model *model, error_info *error) {
    return ns_protect(compile, model, error);
}

/* After a failed call: waits and returns true if it should be made again. */
static bool should_retry(const apple_failure *failure, failure_step step, int retries) {
    if (retries == RETRIES || !failure_is_momentary(failure, step))
        return false;
    nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE}, NULL);
    return true;
}

static bool load(void *context, error_info *error) {
    apple_model *model = context;
    apple_failure failure;
    int retries = 0;
    do {
        object nserror = NULL;
        model->is_loaded = model->route->load(model->object, &nserror);
        if (model->is_loaded)
            return true;
        failure_read(nserror, &failure);
    } while (should_retry(&failure, STEP_LOAD, retries++));
    model->found_no_room = failure_is_for_room(&failure, STEP_LOAD);
    failure_explain(&failure, STEP_LOAD, error);
    return false;
}

bool model_load(apple_model *model, error_info *error) {
    return ns_protect(load, model, error);
}

typedef struct {
    const apple_model *model;
    object request;
} evaluation;

static bool evaluate(void *context, error_info *error) {
    const evaluation *job = context;
    apple_failure failure;
    int retries = 0;
    do {
        object nserror = NULL;
        if (job->model->route->evaluate(job->model->object, job->request, &nserror))
            return true;
        failure_read(nserror, &failure);
    } while (should_retry(&failure, STEP_EVAL, retries++));
    failure_explain(&failure, STEP_EVAL, error);
    return false;
}

bool model_evaluate(const apple_model *model, object request, error_info *error) {
    return ns_protect(evaluate, &(evaluation){model, request}, error);
}

static bool purge(void *context, error_info *error) {
    (void)error;
    const apple_model *model = context;
    model->route->purge(model->object);
    return true;
}

void model_purge(apple_model *model) {
    error_info error;
    if (!ns_protect(purge, model, &error))
        log_write(LOG_LEVEL_WARNING, "%s", error.message);
}
