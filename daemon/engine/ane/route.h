/* The two ways to hand Apple a program. All these calls are made under ns_protect(). */
#pragma once

#include "daemon/engine/ane/objc/foundation.h"

/* The framework has one serial queue for each class of service, which compiles share with loads
 * and with failing evals. Compiles therefore get a class of their own. Zero would mean real time.
 */
enum {
    QOS_COMPILE = 17,
    QOS_RUN = 21,
};

typedef struct {
    const char *name;
    /* Before each create(). It sends no message that the framework lacks. */
    bool (*open)(error_info *error);
    /* A model for a folder that holds model.mil and its weights. Autoreleased. */
    object (*create)(const char *folder, const char *key, error_info *error);
    bool (*has_compiled)(object model);
    /* Puts the files where compile() needs them. NULL if they are there already. */
    bool (*stage)(object model, const char *folder, error_info *error);
    bool (*compile)(object model, object *nserror);
    bool (*load)(object model, object *nserror);
    object (*attributes)(object model);
    bool (*evaluate)(object model, object request, object *nserror);
    bool (*unload)(object model, object *nserror);
    void (*purge)(object model);
} model_route;

/* _ANEClient and _ANEModel, on our own folder. */
extern const model_route client_route;

/* _ANEInMemoryModel: Apple's wrapper around the same, on a copy in the temporary folder. */
extern const model_route memory_route;
