#include "proto/system/core_foundation.h"

bool core_foundation_open(framework_id framework, core_foundation *out, error_info *error) {
    const framework_symbol symbols[] = {
        {"CFStringCreateWithCString", &out->string},
        {"CFStringGetCString", &out->string_get},
        {"CFNumberCreate", &out->number},
        {"CFDictionaryCreateMutable", &out->dictionary},
        {"CFDictionaryCreateMutableCopy", &out->dictionary_copy},
        {"CFDictionarySetValue", &out->dictionary_set},
        {"CFDictionaryGetValue", &out->dictionary_get},
        {"CFArrayGetCount", &out->array_count},
        {"CFArrayGetValueAtIndex", &out->array_get},
        {"CFRelease", &out->release},
        {"kCFTypeDictionaryKeyCallBacks", &out->key_callbacks},
        {"kCFTypeDictionaryValueCallBacks", &out->value_callbacks},
        {"kCFBooleanTrue", &out->yes},
        {0},
    };
    return framework_open(framework, symbols, error);
}
