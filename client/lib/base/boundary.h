/* What every public function does at the door: reading options, and reporting failure. */
#pragma once

#include "aneb.h"
#include "proto/base/error.h"

/* This thread's error, which aneb_last_error() shows. */
error_info *last_error(void);

/* ANEB_OK, or else the code in this thread's error. */
aneb_status status_of(bool succeeded);

/* Copies a caller's options, which may be NULL or of another release, into `out`. */
bool options_read(void *out, size_t size, const void *given, error_info *error);

/* calloc() and strdup() that fill `error` when they return NULL. */
void *allocate(size_t count, size_t size, error_info *error);
char *duplicate(const char *text, error_info *error);

#define FAIL_NO_MEMORY(error) FAIL(error, CODE_NO_MEMORY, "this process is out of memory")

/* Whether a pointer that the caller must supply is there. Callers that chain calls with || or
 * check late pass on the NULL of an earlier failure, and deserve a message rather than a crash. */
#define REQUIRE(pointer, error)                                                                    \
    ((pointer) || FAIL(error, CODE_INVALID_ARGUMENT, "%s: `%s` is NULL", __func__, #pointer))
