#include "daemon/engine/ane/device.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "daemon/engine/ane/api.h"
#include "daemon/engine/ane/foundation.h"

device_facts this_device;

static const char *ask_text(api_method method) {
    return ns_text(SEND(gives_object, API_CLASS_METHOD(method)));
}

static bool ask_framework(void *context, error_info *error) {
    typedef unsigned (*gives_unsigned)(object, selector);
    device_facts *facts = context;
    char processor[40];
    runtime_processor_name(processor, sizeof processor);
    if (!SEND(gives_bool, API_CLASS_METHOD(DEVICE_HAS_ANE)))
        return FAIL(error, CODE_UNAVAILABLE,
                    "this machine (%s) has no Neural Engine; it takes a Mac with Apple silicon, "
                    "and not a virtual one",
                    processor);
    snprintf(facts->chip, sizeof facts->chip, "%s (%.16s)", processor,
             ask_text(DEVICE_ARCHITECTURE));
    /* Verdicts must lapse with an update, so the build may not be blank. */
    struct utsname system = {0};
    uname(&system);
    const char *build = ask_text(DEVICE_OS_BUILD);
    snprintf(facts->os_build, sizeof facts->os_build, "%.60s", *build ? build : system.release);
    facts->cores = SEND(gives_unsigned, API_CLASS_METHOD(DEVICE_CORES));
    return true;
}

bool device_open(error_info *error) {
    if (!api_open(error))
        return false;
    for (api_method method = 0; method < API_METHOD_COUNT; method++) {
        if (!api_check(method, error))
            return false;
    }
    return ns_protect(ask_framework, &this_device, error);
}
