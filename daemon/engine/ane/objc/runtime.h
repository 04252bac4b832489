/* The Objective-C runtime from plain C, found through the framework that needs it. */
#pragma once

#include <stddef.h>

#include "daemon/engine/ane/objc/guard.h"
#include "proto/base/error.h"

/* A class is an object too. NULL is nil, which answers every message with zero. */
typedef void *object;
typedef const void *selector;
typedef void (*implementation)(void);

typedef struct {
    object (*find_class)(const char *name);
    selector (*register_selector)(const char *name);
    void *(*instance_method)(object class, selector name);
    void *(*class_method)(object class, selector name);
    const char *(*method_encoding)(void *method);
    /* For listing the framework. */
    int (*list_classes)(object *classes, int capacity);
    const char *(*class_name)(object class);
    object (*find_metaclass)(const char *name);
    void **(*copy_methods)(object class, unsigned *count);
    selector (*method_selector)(void *method);
    const char *(*selector_name)(selector name);
} runtime_functions;

extern runtime_functions runtime;

/* Opens the Neural Engine's framework and fills `runtime`. */
bool runtime_open(error_info *error);

/* SEND(PROTOTYPE, receiver, selector, arguments...) sends a message. The prototype must be the
 * method's exact one, and the receiver and selector are evaluated twice. */
#define SEND(prototype, ...) ((prototype)SEND_TARGET(__VA_ARGS__, 0))(__VA_ARGS__)
#define SEND_TARGET(receiver, name, ...) runtime_implementation(receiver, name)

typedef object (*gives_object)(object, selector);
typedef object (*gives_object_for_1)(object, selector, const void *);
typedef object (*gives_object_for_2)(object, selector, object, object);
typedef object (*gives_object_for_3)(object, selector, object, object, object);
typedef bool (*gives_bool)(object, selector);
typedef bool (*gives_bool_for_1)(object, selector, object);
typedef void (*gives_nothing)(object, selector);
typedef void (*gives_nothing_for_1)(object, selector, object);

/* The rest is all that differs between Apple's runtime and GNU's. */

bool runtime_open_platform(error_info *error);
implementation runtime_implementation(object receiver, selector name);
guard_function runtime_guard;

/* The processor as people name it, such as "Apple M3". */
void runtime_processor_name(char *out, size_t size);
