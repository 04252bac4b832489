/* The Foundation objects that the framework takes and gives.
 *
 * Messages are sent only under ns_protect(). What these functions make is autoreleased, and so
 * lasts until that returns. Readers check the class of what they are given, since none of it is
 * documented: for nil or another class they answer as for an empty object. */
#pragma once

#include <stdint.h>

#include "daemon/engine/ane/objc/runtime.h"

/* After runtime_open(). */
bool foundation_open(error_info *error);

/* Runs `work` in an autorelease pool. An exception ends it, and becomes CODE_DEVICE. */
typedef bool protected_work(void *context, error_info *error);
bool ns_protect(protected_work *work, void *context, error_info *error);

object ns_retain(object any);

/* Needs no ns_protect() around it. Safe on nil. */
void ns_release(object any);

object ns_string(const char *text);
object ns_number(int64_t value);
object ns_folder_url(const char *path);
object ns_mapped_file(const char *path); /* nil if it cannot be read. */
object ns_array(void);
void ns_append(object array, object item);
object ns_dictionary(void);
void ns_set(object dictionary, const char *key, object value);

const char *ns_text(object string);
const char *ns_description(object any);
int64_t ns_integer(object number, int64_t otherwise);
size_t ns_count(object array);
object ns_item(object array, size_t index);
object ns_get(object dictionary, const char *key);

/* Writes an NSData to a file. */
bool ns_save(object data, const char *path, error_info *error);

typedef struct {
    const char *domain;
    long code;
    const char *text;
    object underlying;
} ns_error_parts;

/* False if it is no NSError. */
bool ns_error_read(object any, ns_error_parts *out);
