#include "daemon/engine/ane/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "daemon/engine/ane/api.h"
#include "daemon/engine/ane/objc/foundation.h"

enum {
    ARCHITECTURE_BEFORE_M1 = 12, /* The M1's is h13. */
    NEWEST_GENERATION = 5,
    DARWIN_OF_MACOS_13 = 22,
};

device_facts this_device;

static long clamp(long value, long low, long high) {
    if (value < low)
        return low;
    return value > high ? high : value;
}

static long generation_of(const char *architecture, const char *processor) {
    long number = architecture[0] == 'h' ? strtol(architecture + 1, NULL, 10) : 0;
    if (number > 0)
        return number - ARCHITECTURE_BEFORE_M1;
    const char *model = strstr(processor, " M");
    return model ? strtol(model + strlen(" M"), NULL, 10) : 0;
}

/* A build starts with Darwin's major version, as the kernel's release does. */
void device_name_target(const char *architecture, const char *processor, const char *os_build,
                        char out[TARGET_NAME_SIZE]) {
    static const int releases[] = {13, 14, 15, 26, 27};
    const long newest = DARWIN_OF_MACOS_13 + sizeof releases / sizeof *releases - 1;
    long darwin = clamp(strtol(os_build, NULL, 10), DARWIN_OF_MACOS_13, newest);
    snprintf(out, TARGET_NAME_SIZE, "m%ld-macos%d",
             clamp(generation_of(architecture, processor), 1, NEWEST_GENERATION),
             releases[darwin - DARWIN_OF_MACOS_13]);
}

static bool has_method(api_method method) {
    error_info ignored;
    return api_check(method, &ignored);
}

static const char *ask_text(api_method method) {
    return has_method(method) ? ns_text(SEND(gives_object, API_CLASS_METHOD(method))) : "";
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
    const char *architecture = ask_text(DEVICE_ARCHITECTURE);
    if (*architecture)
        snprintf(facts->chip, sizeof facts->chip, "%s (%.16s)", processor, architecture);
    else
        snprintf(facts->chip, sizeof facts->chip, "%s", processor);
    /* Verdicts must lapse with an update, so the build may not be blank. */
    struct utsname system = {0};
    uname(&system);
    const char *build = ask_text(DEVICE_OS_BUILD);
    snprintf(facts->os_build, sizeof facts->os_build, "%.60s", *build ? build : system.release);
    device_name_target(architecture, processor, facts->os_build, facts->target);
    if (has_method(DEVICE_CORES))
        facts->cores = SEND(gives_unsigned, API_CLASS_METHOD(DEVICE_CORES));
    return true;
}

bool device_open(error_info *error) {
    return api_open(error) && api_check_all(NEEDED_ALWAYS, error) &&
           ns_protect(ask_framework, &this_device, error);
}
