#include "daemon/engine/ane/api.h"
#include "daemon/engine/ane/route.h"
#include "daemon/engine/variant.h"

/* Kept for the life of the process. */
static object client;
static object no_options;

static bool open_client(error_info *error) {
    if (client)
        return true;
    if (!api_check_all(NEEDED_BY_CLIENT_ROUTE, error))
        return false;
    client = ns_retain(SEND(gives_object, API_CLASS_METHOD(CLIENT_SHARED)));
    no_options = ns_retain(ns_dictionary());
    return client || FAIL(error, CODE_UNAVAILABLE,
                          "Apple's framework gave no connection to the Neural Engine; aneb cannot "
                          "use it from inside a sandbox");
}

static object create(const char *folder, const char *key, error_info *error) {
    object model = SEND(gives_object_for_2, API_CLASS_METHOD(MODEL_CREATE), ns_folder_url(folder),
                        ns_string(key));
    if (!model)
        error_set(error, CODE_DEVICE, "Apple's framework made no model of %s", folder);
    return model;
}

static bool has_compiled(object model) {
    return SEND(gives_bool_for_1, client, api_selectors[CLIENT_HAS_COMPILED], model);
}

static bool ask(api_method method, object model, object options, unsigned qos, object *nserror) {
    typedef bool (*prototype)(object, selector, object, object, unsigned, object *);
    return SEND(prototype, client, api_selectors[method], model, options, qos, nserror);
}

static bool compile(object model, object *nserror) {
    /* These are the keys' values, which differ from the names of Apple's constants. */
    object options = ns_dictionary();
    ns_set(options, "kANEFModelType", ns_string("kANEFModelMIL"));
    ns_set(options, "kANEFNetPlistFilenameKey", ns_string(VARIANT_TEXT_FILE));
    return ask(CLIENT_COMPILE, model, options, QOS_COMPILE, nserror);
}

static bool load(object model, object *nserror) {
    return ask(CLIENT_LOAD, model, no_options, QOS_RUN, nserror);
}

static object attributes(object model) {
    return SEND(gives_object, model, api_selectors[MODEL_ATTRIBUTES]);
}

static bool evaluate(object model, object request, object *nserror) {
    typedef bool (*prototype)(object, selector, object, object, object, unsigned, object *);
    return SEND(prototype, client, api_selectors[CLIENT_EVALUATE], model, no_options, request,
                QOS_RUN, nserror);
}

static bool unload(object model, object *nserror) {
    return ask(CLIENT_UNLOAD, model, no_options, QOS_RUN, nserror);
}

static void purge(object model) {
    SEND(gives_nothing_for_1, client, api_selectors[CLIENT_PURGE], model);
}

const model_route client_route = {
    .name = "client",
    .open = open_client,
    .create = create,
    .has_compiled = has_compiled,
    .compile = compile,
    .load = load,
    .attributes = attributes,
    .evaluate = evaluate,
    .unload = unload,
    .purge = purge,
};
