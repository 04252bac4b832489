#include "daemon/engine/ane/api.h"

#include <stdio.h>
#include <string.h>

#include "daemon/engine/ane/objc/foundation.h"

#define CURE "this release of macOS is not one that aneb knows, so look for a newer aneb"

/* Types are the result, then the arguments after the receiver and the selector: @ object, B BOOL,
 * I unsigned, v void, ^@ NSError **, ^ any other pointer. */
static const struct {
    char kind; /* + for a class method */
    const char *class;
    const char *selector;
    const char *types;
} methods[API_METHOD_COUNT] = {
    [DEVICE_HAS_ANE] = {'+', "_ANEDeviceInfo", "hasANE", "B"},
    [DEVICE_CORES] = {'+', "_ANEDeviceInfo", "numANECores", "I"},
    [DEVICE_ARCHITECTURE] = {'+', "_ANEDeviceInfo", "aneArchitectureType", "@"},
    [DEVICE_OS_BUILD] = {'+', "_ANEDeviceInfo", "buildVersion", "@"},
    [CLIENT_SHARED] = {'+', "_ANEClient", "sharedConnection", "@"},
    [CLIENT_HAS_COMPILED] = {'-', "_ANEClient", "compiledModelExistsFor:", "B@"},
    [CLIENT_COMPILE] = {'-', "_ANEClient", "compileModel:options:qos:error:", "B@@I^@"},
    [CLIENT_LOAD] = {'-', "_ANEClient", "loadModel:options:qos:error:", "B@@I^@"},
    [CLIENT_EVALUATE] = {'-', "_ANEClient",
                         "evaluateWithModel:options:request:qos:error:", "B@@@I^@"},
    [CLIENT_UNLOAD] = {'-', "_ANEClient", "unloadModel:options:qos:error:", "B@@I^@"},
    [CLIENT_PURGE] = {'-', "_ANEClient", "purgeCompiledModel:", "v@"},
    [MODEL_CREATE] = {'+', "_ANEModel", "modelAtURL:key:", "@@@"},
    [MODEL_ATTRIBUTES] = {'-', "_ANEModel", "modelAttributes", "@"},
    [SURFACE_WRAP] = {'+', "_ANEIOSurfaceObject", "objectWithIOSurface:", "@^"},
    [REQUEST_CREATE] = {'+', "_ANERequest",
                        "requestWithInputs:inputIndices:outputs:outputIndices:weightsBuffer:"
                        "perfStats:procedureIndex:",
                        "@@@@@@@@"},
    [DESCRIPTOR_CREATE] = {'+', "_ANEInMemoryModelDescriptor",
                           "modelWithMILText:weights:optionsPlist:", "@@@@"},
    [MEMORY_CREATE] = {'+', "_ANEInMemoryModel", "inMemoryModelWithDescriptor:", "@@"},
    [MEMORY_FOLDER] = {'-', "_ANEInMemoryModel", "localModelPath", "@"},
    [MEMORY_HAS_COMPILED] = {'-', "_ANEInMemoryModel", "compiledModelExists", "B"},
    [MEMORY_COMPILE] = {'-', "_ANEInMemoryModel", "compileWithQoS:options:error:", "BI@^@"},
    [MEMORY_LOAD] = {'-', "_ANEInMemoryModel", "loadWithQoS:options:error:", "BI@^@"},
    [MEMORY_ATTRIBUTES] = {'-', "_ANEInMemoryModel", "modelAttributes", "@"},
    [MEMORY_EVALUATE] = {'-', "_ANEInMemoryModel",
                         "evaluateWithQoS:options:request:error:", "BI@@^@"},
    [MEMORY_UNLOAD] = {'-', "_ANEInMemoryModel", "unloadWithQoS:error:", "BI^@"},
    [MEMORY_PURGE] = {'-', "_ANEInMemoryModel", "purgeCompiledModel", "v"},
};

object api_classes[API_METHOD_COUNT];
selector api_selectors[API_METHOD_COUNT];

bool api_open(error_info *error) {
    if (!runtime_open(error) || !foundation_open(error))
        return false;
    for (size_t i = 0; i < API_METHOD_COUNT; i++) {
        api_classes[i] = runtime.find_class(methods[i].class);
        api_selectors[i] = runtime.register_selector(methods[i].selector);
    }
    return true;
}

const char *api_name(api_method method, char out[API_NAME_SIZE]) {
    snprintf(out, API_NAME_SIZE, "%c[%s %s]", methods[method].kind, methods[method].class,
             methods[method].selector);
    return out;
}

/* Stack offsets and qualifiers such as `const` change nothing about a call. */
static const char *skip_noise(const char *encoding) {
    return encoding + strspn(encoding, "0123456789rnNoORV");
}

/* Steps over what a pointer points to: one letter, or a struct in braces. */
static const char *skip_pointee(const char *encoding) {
    int depth = 0;
    while (*encoding) {
        depth += (*encoding == '{') - (*encoding == '}');
        encoding++;
        if (depth <= 0)
            break;
    }
    return encoding;
}

/* Steps both over one type, if it is the same. BOOL is a char on Intel and in GNU's runtime. */
static bool take_type(const char **encoding, const char **expected) {
    const char *next = skip_noise(*encoding);
    char found = *next == 'c' || *next == 'C' ? 'B' : *next;
    if (!found || found != *(*expected)++)
        return false;
    next++;
    if (found == '^' && (*next == '@') != (**expected == '@'))
        return false;
    if (found == '^') {
        *expected += *next == '@';
        next = skip_pointee(next);
    }
    *encoding = next;
    return true;
}

bool api_encoding_matches(const char *encoding, const char *expected) {
    const char *hidden = "@:";
    if (!take_type(&encoding, &expected) || !take_type(&encoding, &hidden) ||
        !take_type(&encoding, &hidden))
        return false;
    while (*expected) {
        if (!take_type(&encoding, &expected))
            return false;
    }
    return !*skip_noise(encoding);
}

bool api_check(api_method method, error_info *error) {
    char name[API_NAME_SIZE];
    api_name(method, name);
    if (!api_classes[method])
        return FAIL(error, CODE_UNAVAILABLE, "Apple's framework lacks the class of %s; " CURE,
                    name);
    void *found = methods[method].kind == '+' ? runtime.class_method(API_CLASS_METHOD(method))
                                              : runtime.instance_method(API_CLASS_METHOD(method));
    const char *encoding = found ? runtime.method_encoding(found) : NULL;
    if (!encoding)
        return FAIL(error, CODE_UNAVAILABLE, "Apple's framework lacks %s; " CURE, name);
    if (!api_encoding_matches(encoding, methods[method].types))
        return FAIL(error, CODE_UNAVAILABLE, "Apple's framework gives %s other types (%s); " CURE,
                    name, encoding);
    return true;
}

api_need api_need_of(api_method method) {
    if (method >= DESCRIPTOR_CREATE)
        return NEEDED_BY_MEMORY_ROUTE;
    if (method >= CLIENT_SHARED)
        return NEEDED_BY_CLIENT_ROUTE;
    return method >= DEVICE_CORES ? NEEDED_FOR_LABELS : NEEDED_ALWAYS;
}

bool api_check_all(api_need need, error_info *error) {
    for (api_method method = 0; method < API_METHOD_COUNT; method++) {
        if (api_need_of(method) == need && !api_check(method, error))
            return false;
    }
    return true;
}
