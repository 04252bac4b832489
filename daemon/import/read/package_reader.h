/* What the parts of the package reader share. */
#pragma once

#include "coreml.pb-c.h"
#include "daemon/import/read/decode.h"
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

void package_report_failure(package_reader *reader, decode_failure failure);

/* What a model is, with the cure, if it is neither an ML program nor a pipeline. */
const char *package_describe_other(const Coreml__Model *model);

/* Frees the bytes, so that a model with inline weights is not held twice. */
void *package_decode_part(package_reader *reader, const ProtobufCMessageDescriptor *descriptor,
                          ProtobufCBinaryData *bytes);

/* For the names that are written into MIL text as they are. */
bool package_read_word(package_reader *reader, const char *what, const char *text,
                       const char **out);

bool package_new_variable(package_reader *reader, const char *name, const mil_type *type,
                          mil_variable **out);

/* Gives the body of `function`, which may be NULL, and its opset as MIL text spells it. */
bool package_find_body(package_reader *reader, const char *name, const Coreml__Function *function,
                       Coreml__Block **block, const char **opset);

bool package_read_inputs(package_reader *reader, Coreml__Named *const *inputs, size_t count,
                         mil_block *out);

/* Reads its ops and outputs. Its inputs must be in scope. */
bool package_read_block(package_reader *reader, Coreml__Block *block, mil_block *out);

bool package_read_type(package_reader *reader, const Coreml__Type *type, mil_type *out);
bool package_read_value(package_reader *reader, const Coreml__Value *value, mil_value **out);

/* Sets the flexibility of the current function, whose inputs must be in scope. */
void package_read_flexibility(package_reader *reader, const Coreml__Description *description);
