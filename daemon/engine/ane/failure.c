#include "daemon/engine/ane/failure.h"

#include <stdio.h>
#include <string.h>

#include "daemon/engine/ane/device.h"
#include "daemon/engine/ane/objc/foundation.h"

#define ENGINE_DOMAIN "com.apple.appleneuralengine"
#define COMPILER_DOMAIN "com.apple.appleneuralengine.compiler"

#define TRY_AGAIN "try again, and run `aneb doctor` if it recurs"
#define FREE_SOME "close models, or quit other apps that use the Neural Engine"
#define CHECK_MODEL "`aneb check` lists likely causes, and device cpu may run it"
#define REINSTALL "reinstall aneb, whose programs must be signed, and run `aneb doctor`"
#define NO_SLOT "it has no free slot for another program"
#define NO_RESOURCES "the driver is short of resources"
#define BAD_BUNDLE "macOS does not accept the program's files"
#define TRANSIENT "(transient;"
#define CHECK_FILES "run `aneb cache verify`, and keep the cache folder on the startup disk"

enum {
    ANY_STEP = STEP_COMPILE | STEP_LOAD | STEP_EVAL | STEP_UNLOAD,
    MAX_UNDERLYING = 4,
    XPC_INTERRUPTED = 4097,
    XPC_INVALID = 4099,
};

typedef struct {
    const char *fragment; /* Of the text; or NULL, to go by the next two. */
    const char *domain;
    long number;
    int steps;
    error_code code;
    const char *cause;
    const char *cure;
} meaning;

/* The first match counts. Apple's numbers shift between releases, so the text comes first. */
static const meaning meanings[] = {
    {"0x50004", NULL, 0, ANY_STEP, CODE_BUSY, NO_SLOT, FREE_SOME},
    {"no ANE resources", NULL, 0, ANY_STEP, CODE_BUSY, NO_SLOT, FREE_SOME},
    {"no memory", NULL, 0, ANY_STEP, CODE_BUSY, "it is out of memory", FREE_SOME},
    {"(0x10004)", NULL, 0, STEP_LOAD, CODE_BUSY, NO_RESOURCES, FREE_SOME},
    {"(0x5)", NULL, 0, STEP_LOAD, CODE_BUSY, NO_RESOURCES, FREE_SOME},
    {"verifyBundleAtPath", NULL, 0, ANY_STEP, CODE_DEVICE, BAD_BUNDLE, CHECK_FILES},
    {"0x20004", NULL, 0, ANY_STEP, CODE_BUSY, "the program does not fit in its memory",
     "close other models, or split this one into smaller programs"},
    {TRANSIENT, NULL, 0, ANY_STEP, CODE_DEVICE, "it was not ready, time after time", TRY_AGAIN},
    {"status=0x1d", NULL, 0, STEP_EVAL, CODE_DEVICE,
     "it found a surface too small or wrongly bound",
     "aneb checks both, so please report this with the output of `aneb doctor`"},
    {"InvalidMILProgram", NULL, 0, STEP_COMPILE, CODE_REFUSED,
     "Apple's compiler does not accept its MIL", CHECK_MODEL},
    {NULL, COMPILER_DOMAIN, 1, STEP_COMPILE, CODE_REFUSED,
     "Apple's compiler cannot map it to this chip", CHECK_MODEL},
    {NULL, ENGINE_DOMAIN, 1, ANY_STEP, CODE_DEVICE, "macOS asks for an entitlement",
     "look for a newer aneb"},
    {NULL, ENGINE_DOMAIN, 2, ANY_STEP, CODE_DEVICE, "macOS refused the priority",
     "look for a newer aneb"},
    {NULL, ENGINE_DOMAIN, 3, STEP_EVAL, CODE_NOT_FOUND, "it timed out, as it may after sleep",
     TRY_AGAIN},
    {NULL, ENGINE_DOMAIN, 3, ANY_STEP, CODE_DEVICE, "it timed out", TRY_AGAIN},
    {NULL, ENGINE_DOMAIN, 4, STEP_LOAD, CODE_REFUSED, "the driver rejects the compiled program",
     CHECK_MODEL},
    {NULL, ENGINE_DOMAIN, 5, STEP_EVAL, CODE_DEVICE, "too many requests are waiting for it",
     TRY_AGAIN},
    {NULL, ENGINE_DOMAIN, 6, STEP_LOAD, CODE_REFUSED, "the driver rejects the compiled program",
     CHECK_MODEL},
    {NULL, ENGINE_DOMAIN, 7, ANY_STEP, CODE_DEVICE, "aneb-worker has no signing identity",
     REINSTALL},
    {NULL, ENGINE_DOMAIN, 9, ANY_STEP, CODE_DEVICE, "macOS may not read the program's files",
     CHECK_FILES},
    {NULL, ENGINE_DOMAIN, 10, ANY_STEP, CODE_DEVICE, BAD_BUNDLE, CHECK_FILES},
    {NULL, ENGINE_DOMAIN, 13, ANY_STEP, CODE_BUSY, "it could not map a surface", FREE_SOME},
    {NULL, ENGINE_DOMAIN, 16, STEP_LOAD, CODE_NOT_FOUND, "Apple's compiled copy is gone",
     TRY_AGAIN},
    {NULL, ENGINE_DOMAIN, 16, ANY_STEP, CODE_DEVICE, "macOS cannot find the program's files",
     CHECK_FILES},
    {NULL, ENGINE_DOMAIN, 22, ANY_STEP, CODE_DEVICE, "a virtual machine cannot use it",
     "use device cpu"},
    {NULL, ENGINE_DOMAIN, 23, STEP_EVAL, CODE_NOT_FOUND, "it has forgotten the program", TRY_AGAIN},
    {NULL, ENGINE_DOMAIN, 53, ANY_STEP, CODE_BUSY, "it is out of memory", FREE_SOME},
    {NULL, ENGINE_DOMAIN, 54, ANY_STEP, CODE_BUSY, NO_SLOT, FREE_SOME},
};

static const meaning lost_service = {
    .code = CODE_DEVICE,
    .cause = "Apple's service restarted, as it does after any app's failed compile",
    .cure = "try again in 15 seconds",
};

static const meaning unknown = {
    .code = CODE_DEVICE,
    .cause = "the cause is not one that aneb knows",
    .cure = TRY_AGAIN,
};

/* The compiler's descriptions span lines; runs of white space become one space. */
static void append_text(apple_failure *failure, const char *text) {
    size_t length = strlen(failure->text);
    for (; *text && length + 1 < sizeof failure->text; text++) {
        bool is_space = strchr(" \t\r\n", *text) != NULL;
        if (!is_space || (length > 0 && failure->text[length - 1] != ' '))
            failure->text[length++] = is_space ? ' ' : *text;
    }
    failure->text[length] = '\0';
}

void failure_read(object nserror, apple_failure *out) {
    *out = (apple_failure){0};
    ns_error_parts parts;
    for (int depth = 0; depth < MAX_UNDERLYING && ns_error_read(nserror, &parts); depth++) {
        if (depth == 0) {
            snprintf(out->domain, sizeof out->domain, "%s", parts.domain);
            out->code = parts.code;
        }
        out->lost_service |= parts.code == XPC_INTERRUPTED || parts.code == XPC_INVALID;
        append_text(out, depth ? "; " : "");
        append_text(out, parts.text);
        nserror = parts.underlying;
    }
}

static bool matches(const meaning *candidate, const apple_failure *failure) {
    if (candidate->fragment)
        return strstr(failure->text, candidate->fragment) != NULL;
    return candidate->number == failure->code && strcmp(candidate->domain, failure->domain) == 0;
}

static const meaning *find_meaning(const apple_failure *failure, failure_step step) {
    if (failure->lost_service)
        return &lost_service;
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++) {
        if ((meanings[i].steps & step) && matches(&meanings[i], failure))
            return &meanings[i];
    }
    return &unknown;
}

void failure_explain(const apple_failure *failure, failure_step step, error_info *error) {
    static const char *const verbs[] = {
        [STEP_COMPILE] = "compile",
        [STEP_LOAD] = "load",
        [STEP_EVAL] = "run",
        [STEP_UNLOAD] = "unload",
    };
    const meaning *found = find_meaning(failure, step);
    error_set(error, found->code, "the Neural Engine of %s could not %s the program: %s; %s",
              this_device.chip, verbs[step], found->cause, found->cure);
    if (failure->domain[0])
        error_set(error, found->code, "%s [%s %ld: %s]", error->message, failure->domain,
                  failure->code, failure->text);
}

/* A bare status does not say what the driver lacked. */
bool failure_is_for_room(const apple_failure *failure, failure_step step) {
    const meaning *found = find_meaning(failure, step);
    return found->code == CODE_BUSY && strcmp(found->cause, NO_RESOURCES) != 0;
}

/* For a load, waiting makes no room: the worker has to unload something. */
bool failure_is_momentary(const apple_failure *failure, failure_step step) {
    if (step == STEP_LOAD && failure_is_for_room(failure, step))
        return false;
    return strcasestr(failure->text, "cancel") || strstr(failure->text, TRANSIENT);
}
