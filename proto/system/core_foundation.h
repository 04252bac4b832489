/* The little of CoreFoundation that it takes to talk to IOSurface and IOReport. */
#pragma once

#include <stdint.h>

#include "proto/system/framework.h"

enum {
    CF_NUMBER_SINT64 = 4,
    CF_ENCODING_UTF8 = 0x08000100,
};

typedef const void *cf_object;

/* An allocator is always NULL. What a `get` returns is borrowed; release the rest. */
typedef struct {
    cf_object (*string)(cf_object allocator, const char *text, uint32_t encoding);
    unsigned char (*string_get)(cf_object string, char *out, long size, uint32_t encoding);
    cf_object (*number)(cf_object allocator, long type, const void *value);
    void *(*dictionary)(cf_object allocator, long capacity, const void *key_callbacks,
                        const void *value_callbacks);
    void *(*dictionary_copy)(cf_object allocator, long capacity, cf_object dictionary);
    void (*dictionary_set)(void *dictionary, cf_object key, cf_object value);
    cf_object (*dictionary_get)(cf_object dictionary, cf_object key);
    long (*array_count)(cf_object array);
    cf_object (*array_get)(cf_object array, long index);
    void (*release)(cf_object object);
    const void *key_callbacks;
    const void *value_callbacks;
    const cf_object *yes;
} core_foundation;

/* Finds it through a framework that is built on it. */
bool core_foundation_open(framework_id framework, core_foundation *out, error_info *error);
