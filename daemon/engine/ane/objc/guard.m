#include "daemon/engine/ane/objc/guard.h"

#include <objc/objc.h>

void guard_run(void (*work)(void *context), void (*caught)(void *exception, void *context),
               void *context) {
    @try {
        work(context);
    } @catch (id exception) {
        caught(exception, context);
    } @catch (...) {
        caught(nil, context);
    }
}
