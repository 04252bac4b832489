/* What the parts of the package reader share. */
#pragma once

#include "coreml.pb-c.h"
#include "daemon/mil/build.h"
#include "daemon/mil/scope.h"

typedef struct {
    mil_builder builder;
    mil_arena *arena;
    mil_scope scope;
    name_table words;               /* So that each op and argument name is stored once. */
    const mil_operation *operation; /* The one being read, or NULL. Messages name it. */
    size_t max_operations;
    error_info *error;
} package_reader;

void package_report(package_reader *reader, error_code code, const char *format, ...)
    PRINTF_LIKE(3);
#define PACKAGE_FAIL(...) (package_report(__VA_ARGS__), false)

bool package_read_type(package_reader *reader, const Coreml__Type *type, mil_type *out);
bool package_read_value(package_reader *reader, const Coreml__Value *value, mil_value **out);

/* Sets the flexibility of the current function, whose inputs must be in scope. */
void package_read_flexibility(package_reader *reader, const Coreml__Description *description);
