/* A small CoreFoundation: strings, numbers, arrays and dictionaries with counted references. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    CF_CAPACITY = 16,
    CF_TEXT_SIZE = 64
};

/* The start of every object. */
typedef struct cf_header {
    long references; /* Atomic, though GCC has no such qualifier in Objective-C. */
    void (*destroy)(struct cf_header *self); /* Frees what it holds. */
} cf_header;

/* One struct plays every part; an array is a dictionary without keys. */
typedef struct cf_value {
    cf_header header;
    char text[CF_TEXT_SIZE];
    int64_t number;
    long count;
    struct cf_value *keys[CF_CAPACITY];
    struct cf_value *values[CF_CAPACITY];
} cf_value;

EXPORTED void *CFRetain(void *object);
EXPORTED void CFRelease(void *object);
EXPORTED cf_value *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding);
EXPORTED unsigned char CFStringGetCString(cf_value *string, char *out, long size,
                                          uint32_t encoding);
EXPORTED cf_value *CFNumberCreate(void *allocator, long type, const void *value);
EXPORTED cf_value *CFDictionaryCreateMutable(void *allocator, long capacity,
                                             const void *key_callbacks,
                                             const void *value_callbacks);
EXPORTED cf_value *CFDictionaryCreateMutableCopy(void *allocator, long capacity,
                                                 cf_value *dictionary);
EXPORTED void CFDictionarySetValue(cf_value *dictionary, cf_value *key, cf_value *value);
EXPORTED cf_value *CFDictionaryGetValue(cf_value *dictionary, cf_value *key);
EXPORTED long CFArrayGetCount(cf_value *array);
EXPORTED cf_value *CFArrayGetValueAtIndex(cf_value *array, long index);

/* For the stand-in's own use. cf_put() takes over the caller's reference to `value`. */
EXPORTED cf_value *cf_new(const char *text, int64_t number);
EXPORTED void cf_put(cf_value *dictionary, const char *key, cf_value *value);
EXPORTED cf_value *cf_get(const cf_value *dictionary, const char *key);
