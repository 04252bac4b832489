#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/engine/ane/api.h"
#include "daemon/engine/ane/route.h"
#include "daemon/engine/variant.h"
#include "daemon/os/files.h"

/* Kept for the life of the process. */
static object no_options;

typedef struct {
    const char *folder;
    object weights;      /* When gathering. */
    const char *staging; /* When copying. */
    error_info *error;
} file_visit;

static bool open_memory(error_info *error) {
    if (!no_options)
        no_options = ns_retain(ns_dictionary());
    return api_check_all(NEEDED_BY_MEMORY_ROUTE, error);
}

static object map_file(const char *folder, const char *name, error_info *error) {
    path_buffer path;
    object data = ns_mapped_file(path_join(path, folder, name));
    if (!data)
        error_set(error, CODE_IO, "cannot read %s; run `aneb cache verify`", path);
    return data;
}

static bool gather_weights(const char *name, const struct stat *status, void *context) {
    (void)status;
    file_visit *visit = context;
    if (strcmp(name, VARIANT_TEXT_FILE) == 0)
        return true;
    object data = map_file(visit->folder, name, visit->error);
    if (!data)
        return false;
    object entry = ns_dictionary();
    ns_set(entry, "offset", ns_number(0));
    ns_set(entry, "data", data);
    path_buffer key;
    ns_set(visit->weights, path_join(key, "@model_path", name), entry);
    return true;
}

/* The framework names the model by hashes of its content, so it takes no key. */
static object create(const char *folder, const char *key, error_info *error) {
    (void)key;
    file_visit visit = {.folder = folder, .weights = ns_dictionary(), .error = error};
    object text = map_file(folder, VARIANT_TEXT_FILE, error);
    if (!text)
        return NULL;
    error_set(error, CODE_DEVICE, "Apple's framework made no in-memory model of %s", folder);
    if (!folder_walk(folder, gather_weights, &visit))
        return NULL;
    object descriptor =
        SEND(gives_object_for_3, API_CLASS_METHOD(DESCRIPTOR_CREATE), text, visit.weights, NULL);
    return descriptor ? SEND(gives_object_for_1, API_CLASS_METHOD(MEMORY_CREATE), descriptor)
                      : NULL;
}

static bool has_compiled(object model) {
    return SEND(gives_bool, model, api_selectors[MEMORY_HAS_COMPILED]);
}

/* The model's own folder under the temporary one, or "" for anything that does not look like it:
 * we delete that folder, so a change in the method's meaning must not cost anybody their files. */
static const char *staging_folder(object model) {
    enum {
        SHORTEST_HASH = 16
    };
    const char *path = ns_text(SEND(gives_object, model, api_selectors[MEMORY_FOLDER]));
    const char *slash = strrchr(path, '/');
    return slash && strspn(slash + 1, "0123456789abcdefABCDEF_") >= SHORTEST_HASH ? path : "";
}

/* Not a link, since the framework writes in that folder too. Any process with the same program
 * shares the folder, so each file appears whole or not at all. */
static bool copy_file(const char *name, const struct stat *status, void *context) {
    (void)status;
    file_visit *visit = context;
    path_buffer path;
    char partial[sizeof path + sizeof ".2147483647"];
    snprintf(partial, sizeof partial, "%s.%d", path_join(path, visit->staging, name), getpid());
    object data = map_file(visit->folder, name, visit->error);
    if (!data || !folder_create_parent(path, visit->error))
        return false;
    bool copied =
        ns_save(data, partial, visit->error) &&
        (rename(partial, path) == 0 || FAIL_SYSTEM(visit->error, "cannot write %s", path));
    if (!copied)
        unlink(partial);
    return copied;
}

/* The framework saves only some of the files that it was given. */
static bool stage(object model, const char *folder, error_info *error) {
    file_visit visit = {.folder = folder, .staging = staging_folder(model), .error = error};
    error_set(error, CODE_DEVICE, "Apple's framework has no folder for a copy of %s", folder);
    return visit.staging[0] && folder_walk(folder, copy_file, &visit);
}

static bool ask(api_method method, object model, unsigned qos, object *nserror) {
    typedef bool (*prototype)(object, selector, unsigned, object, object *);
    return SEND(prototype, model, api_selectors[method], qos, no_options, nserror);
}

static bool compile(object model, object *nserror) {
    return ask(MEMORY_COMPILE, model, QOS_COMPILE, nserror);
}

static bool load(object model, object *nserror) {
    return ask(MEMORY_LOAD, model, QOS_RUN, nserror);
}

static object attributes(object model) {
    return SEND(gives_object, model, api_selectors[MEMORY_ATTRIBUTES]);
}

static bool evaluate(object model, object request, object *nserror) {
    typedef bool (*prototype)(object, selector, unsigned, object, object, object *);
    return SEND(prototype, model, api_selectors[MEMORY_EVALUATE], QOS_RUN, no_options, request,
                nserror);
}

static bool unload(object model, object *nserror) {
    typedef bool (*prototype)(object, selector, unsigned, object *);
    return SEND(prototype, model, api_selectors[MEMORY_UNLOAD], QOS_RUN, nserror);
}

static void purge(object model) {
    const char *staging = staging_folder(model);
    SEND(gives_nothing, model, api_selectors[MEMORY_PURGE]);
    if (staging[0])
        remove_tree(staging);
}

const model_route memory_route = {
    .name = "in-memory",
    .open = open_memory,
    .create = create,
    .has_compiled = has_compiled,
    .stage = stage,
    .compile = compile,
    .load = load,
    .attributes = attributes,
    .evaluate = evaluate,
    .unload = unload,
    .purge = purge,
};
