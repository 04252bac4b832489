#include "tests/standin/cf.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_SINT64 = 4
};

static cf_value yes = {.header.references = 1, .number = 1};

EXPORTED cf_value *const kCFBooleanTrue = &yes;
EXPORTED const char kCFTypeDictionaryKeyCallBacks = 'k';
EXPORTED const char kCFTypeDictionaryValueCallBacks = 'v';

void *CFRetain(void *object) {
    cf_header *header = object;
    __atomic_add_fetch(&header->references, 1, __ATOMIC_RELAXED);
    return object;
}

void CFRelease(void *object) {
    cf_header *header = object;
    if (__atomic_sub_fetch(&header->references, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    header->destroy(header);
    free(header);
}

static void destroy_value(cf_header *self) {
    cf_value *value = (cf_value *)self;
    for (long i = 0; i < value->count; i++) {
        CFRelease(value->keys[i]);
        CFRelease(value->values[i]);
    }
}

cf_value *cf_new(const char *text, int64_t number) {
    cf_value *value = malloc(sizeof *value);
    if (!value)
        return NULL;
    *value = (cf_value){.header = {1, destroy_value}, .number = number};
    snprintf(value->text, sizeof value->text, "%s", text);
    return value;
}

void cf_put(cf_value *dictionary, const char *key, cf_value *value) {
    cf_value *name = cf_new(key, 0);
    CFDictionarySetValue(dictionary, name, value);
    CFRelease(name);
    CFRelease(value);
}

cf_value *cf_get(const cf_value *dictionary, const char *key) {
    for (long i = 0; i < dictionary->count; i++) {
        if (strcmp(dictionary->keys[i]->text, key) == 0)
            return dictionary->values[i];
    }
    return NULL;
}

cf_value *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding) {
    return cf_new(text, 0);
}

unsigned char CFStringGetCString(cf_value *string, char *out, long size, uint32_t encoding) {
    return snprintf(out, size, "%s", string->text) < size;
}

cf_value *CFNumberCreate(void *allocator, long type, const void *value) {
    assert(type == NUMBER_SINT64);
    return cf_new("", *(const int64_t *)value);
}

cf_value *CFDictionaryCreateMutable(void *allocator, long capacity, const void *key_callbacks,
                                    const void *value_callbacks) {
    assert(key_callbacks == &kCFTypeDictionaryKeyCallBacks);
    assert(value_callbacks == &kCFTypeDictionaryValueCallBacks);
    return cf_new("", 0);
}

cf_value *CFDictionaryCreateMutableCopy(void *allocator, long capacity, cf_value *dictionary) {
    cf_value *copy = cf_new("", 0);
    for (long i = 0; copy && i < dictionary->count; i++)
        CFDictionarySetValue(copy, dictionary->keys[i], dictionary->values[i]);
    return copy;
}

void CFDictionarySetValue(cf_value *dictionary, cf_value *key, cf_value *value) {
    assert(dictionary->count < CF_CAPACITY);
    dictionary->keys[dictionary->count] = CFRetain(key);
    dictionary->values[dictionary->count++] = CFRetain(value);
}

cf_value *CFDictionaryGetValue(cf_value *dictionary, cf_value *key) {
    return cf_get(dictionary, key->text);
}

long CFArrayGetCount(cf_value *array) {
    return array->count;
}

cf_value *CFArrayGetValueAtIndex(cf_value *array, long index) {
    assert(index < array->count);
    return array->values[index];
}
