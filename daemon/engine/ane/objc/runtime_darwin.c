#include "daemon/engine/ane/objc/runtime.h"

#include <objc/message.h>
#include <stdio.h>
#include <sys/sysctl.h>

bool runtime_open_platform(error_info *error) {
    (void)error;
    return true;
}

implementation runtime_implementation(object receiver, selector name) {
    (void)receiver;
    (void)name;
    return (implementation)objc_msgSend;
}

void runtime_guard(void (*work)(void *), void (*caught)(void *, void *), void *context) {
    guard_run(work, caught, context);
}

void runtime_processor_name(char *out, size_t size) {
    size_t length = size;
    if (sysctlbyname("machdep.cpu.brand_string", out, &length, NULL, 0) != 0)
        snprintf(out, size, "Apple silicon");
}
