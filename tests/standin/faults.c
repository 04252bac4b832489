#include "tests/standin/faults.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/standin/state.h"

bool fault_set(fault *out, const char *domain, long code, const char *format, ...) {
    *out = (fault){.domain = domain, .code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text, sizeof out->text, format, arguments);
    va_end(arguments);
    return false;
}

bool fault_of_compiler(fault *out, const char *reason) {
    return fault_set(out, COMPILER_DOMAIN, 1, "ANECCompile() FAILED: err=(\n    %s\n)", reason);
}

bool fault_of_load(fault *out, unsigned status) {
    return fault_set(out, ENGINE_DOMAIN, 6, "Program load failure (0x%x)", status);
}

bool fault_of_eval(fault *out, long code, unsigned status) {
    return fault_set(out, ENGINE_DOMAIN, code,
                     "ANEProgramProcessRequestDirect() Failed with status=0x%x : statusType=0x9: "
                     "Program Inference error",
                     status);
}

/* SplitMix64's mixing. A draw depends only on the seed and the call's number. */
static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

/* One word of a list such as "fail,hang". */
static const char *choose_action(const char *list, uint64_t draw) {
    size_t count = 1;
    for (const char *next = list; *next; next++)
        count += *next == ',';
    for (size_t skipped = draw % count; skipped > 0; skipped--)
        list += strcspn(list, ",") + 1;
    return list;
}

static bool starts_with(const char *text, const char *word) {
    return strncmp(text, word, strlen(word)) == 0;
}

/* As a bad pointer would end it, but with no core file and no sanitizer's report. */
static void crash(void) {
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSEGV, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(SIGSEGV);
}

static bool act(call_kind call, const char *action, fault *out) {
    while (starts_with(action, "hang"))
        pause();
    if (starts_with(action, "crash"))
        crash();
    if (starts_with(action, "fail") && call == CALL_EVAL)
        return fault_of_eval(out, 8, 0x9);
    if (starts_with(action, "fail"))
        return fault_set(out, "NSCocoaErrorDomain", 4097,
                         "connection to service named com.apple.appleneuralengine");
    if (starts_with(action, "refuse"))
        return call == CALL_COMPILE ? fault_of_compiler(out, "CompilationFailure")
                                    : fault_of_load(out, 0x10004);
    if (starts_with(action, "busy"))
        return fault_set(out, ENGINE_DOMAIN, 53, "Program load failed for lack of memory");
    if (starts_with(action, "cancel"))
        return fault_set(out, ENGINE_DOMAIN, 8, "Request cancelled");
    if (!starts_with(action, "throw") && !starts_with(action, "silent")) {
        fprintf(stderr, "stand-in: no such fault: %s\n", action);
        abort();
    }
    *out = (fault){.is_thrown = starts_with(action, "throw")};
    return false;
}

bool faults_admit(call_kind call, const controls *given, fault *out) {
    uint64_t number = counter_add(COUNT_COMPILES + call, 1);
    const char *actions = given->values[CONTROL_COMPILE + call];
    if (!actions[0])
        return true;
    uint64_t draw = mix(mix((uint64_t)control_number(given, CONTROL_SEED, 1) + call) + number);
    if ((double)draw * 0x1p-64 >= control_number(given, CONTROL_COMPILE_RATE + call, 2))
        return true;
    counter injected = COUNT_COMPILE_FAULTS + call;
    if ((double)counter_add(injected, 1) <
        control_number(given, CONTROL_COMPILE_TIMES + call, 0x1p63))
        return act(call, choose_action(actions, mix(draw)), out);
    counter_add(injected, -1);
    return true;
}
