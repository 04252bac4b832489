/* Failures in Apple's manner: those that the stand-in is told to have, and its own. */
#pragma once

#include "proto/base/error.h"
#include "tests/standin/controls.h"

#define ENGINE_DOMAIN "com.apple.appleneuralengine"
#define COMPILER_DOMAIN "com.apple.appleneuralengine.compiler"

typedef enum {
    CALL_COMPILE,
    CALL_LOAD,
    CALL_EVAL
} call_kind;

/* What becomes an NSError, or an exception. With no domain, the call fails and says nothing. */
typedef struct {
    bool is_thrown;
    const char *domain;
    long code;
    char text[ERROR_MESSAGE_SIZE];
} fault;

/* These fill `out` and return false. */
bool fault_set(fault *out, const char *domain, long code, const char *format, ...) PRINTF_LIKE(4);
bool fault_of_compiler(fault *out, const char *reason);
bool fault_of_service(fault *out); /* Apple's service has died. */
bool fault_of_bundle(fault *out);
bool fault_of_image(fault *out); /* The driver rejects a compiled program. */
bool fault_of_load(fault *out, unsigned status);
bool fault_of_eval(fault *out, long code, unsigned status);

/* Counts the call, and has it fail, hang or crash if the controls say so. */
bool faults_admit(call_kind call, const controls *given, fault *out);
