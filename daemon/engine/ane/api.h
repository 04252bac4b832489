/* Every private class and method that we use, in one table that is checked before any is called. */
#pragma once

#include "daemon/engine/ane/objc/runtime.h"

/* Sorted by need: see api_need_of(). */
typedef enum {
    DEVICE_HAS_ANE,
    SURFACE_WRAP,
    REQUEST_CREATE,
    DEVICE_CORES,
    DEVICE_ARCHITECTURE,
    DEVICE_OS_BUILD,
    CLIENT_SHARED,
    CLIENT_HAS_COMPILED,
    CLIENT_COMPILE,
    CLIENT_LOAD,
    CLIENT_EVALUATE,
    CLIENT_UNLOAD,
    CLIENT_PURGE,
    MODEL_CREATE,
    MODEL_ATTRIBUTES,
    DESCRIPTOR_CREATE,
    MEMORY_CREATE,
    MEMORY_FOLDER,
    MEMORY_HAS_COMPILED,
    MEMORY_COMPILE,
    MEMORY_LOAD,
    MEMORY_ATTRIBUTES,
    MEMORY_EVALUATE,
    MEMORY_UNLOAD,
    MEMORY_PURGE,
    API_METHOD_COUNT
} api_method;

/* What cannot work without a method. */
typedef enum {
    NEEDED_ALWAYS,
    NEEDED_FOR_LABELS, /* macOS 13 and 14 lack some of these. */
    NEEDED_BY_CLIENT_ROUTE,
    NEEDED_BY_MEMORY_ROUTE,
} api_need;

enum {
    API_NAME_SIZE = 160
};

/* Filled by api_open(). */
extern object api_classes[API_METHOD_COUNT];
extern selector api_selectors[API_METHOD_COUNT];

/* The receiver and selector of a class method, for SEND(). */
#define API_CLASS_METHOD(method) api_classes[method], api_selectors[method]

/* Opens the framework, and sends no message to it. */
bool api_open(error_info *error);

/* Writes, for example, "-[_ANEClient purgeCompiledModel:]", and returns `out`. */
const char *api_name(api_method method, char out[API_NAME_SIZE]);

/* Whether the method exists and has the types that we call it with. */
bool api_check(api_method method, error_info *error);

/* The same for all the methods of one need. */
bool api_check_all(api_need need, error_info *error);

api_need api_need_of(api_method method);

/* Whether a type encoding from the runtime means the same as one in the table's short form. */
bool api_encoding_matches(const char *encoding, const char *expected);
