/* Only an imitation of the framework gets this far. It names its own processor, and brings the
 * Objective-C runtime and guard.m, so that the programs need neither to be built or to run. */
#include "daemon/engine/ane/objc/runtime.h"

#include <stdio.h>

#include "proto/system/framework.h"

static implementation (*look_up)(object receiver, selector name);
static guard_function *guard;
static const char *(*processor_name)(void);

bool runtime_open_platform(error_info *error) {
    static const framework_symbol symbols[] = {
        {"objc_msg_lookup", &look_up},
        {"guard_run", &guard},
        {"processor_name", &processor_name},
        {0},
    };
    return framework_open(FRAMEWORK_NEURAL_ENGINE, symbols, error);
}

implementation runtime_implementation(object receiver, selector name) {
    return look_up(receiver, name);
}

void runtime_guard(void (*work)(void *), void (*caught)(void *, void *), void *context) {
    guard(work, caught, context);
}

void runtime_processor_name(char *out, size_t size) {
    snprintf(out, size, "%s", processor_name());
}
