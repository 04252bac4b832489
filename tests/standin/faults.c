#include "tests/standin/faults.h"

#include <dlfcn.h>
#include <pthread.h>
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

bool fault_of_service(fault *out) {
    return fault_set(out, "NSCocoaErrorDomain", 4097,
                     "connection to service named com.apple.appleneuralengine");
}

bool fault_of_bundle(fault *out) {
    return fault_set(out, ENGINE_DOMAIN, 10, "verifyBundleAtPath: invalid model");
}

bool fault_of_image(fault *out) {
    return fault_set(out, ENGINE_DOMAIN, 6, "Program load failed — bad program image");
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

/* `action` may have the rest of its list behind it. */
static bool is_action(const char *action, const char *word) {
    size_t length = strcspn(action, ",");
    return length == strlen(word) && memcmp(action, word, length) == 0;
}

/* As a bad pointer would end it, through the worker's own handler, but with no core file. A
 * sanitizer would report SIGSEGV as a bug, and leaves SIGTRAP alone. */
static void crash(void) {
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(dlsym(RTLD_DEFAULT, "__asan_init") ? SIGTRAP : SIGSEGV);
}

static void *crash_thread(void *unused) {
    crash();
    return NULL;
}

/* As in one of the framework's own dispatch queues, while the caller waits for it. */
static void crash_elsewhere(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, crash_thread, NULL) == 0)
        pthread_join(thread, NULL);
    abort();
}

/* Errors that are the same whatever the call. */
static const struct {
    const char *action;
    long code;
    const char *text;
} plain_errors[] = {
    {"busy", 53, "Program load failed for lack of memory"},
    {"full", 54, "Program load failed — no ANE resources (transient; retry) (underlying=0x5)"},
    {"too_big", 6, "Program load failure (0x20004)"},
    {"no_memory", 6, "Program load failure (0x10004)"},
    {"no_resources", 6, "Program load failure (0x5)"},
    {"cancel", 8, "Request cancelled"},
    {"preempted", 8, "Inference preempted by higher-priority request (transient; retry)"},
    {"not_ready", 8, "Inference failed — device not ready (transient; retry)"},
    {"power_on", 8, "Inference failed — device power-on failed (transient; retry)"},
    {"timeout", 3, "Timed out"},
};

static bool act(call_kind call, const char *action, fault *out) {
    while (is_action(action, "hang"))
        pause();
    if (is_action(action, "crash"))
        crash();
    if (is_action(action, "crash_elsewhere"))
        crash_elsewhere();
    if (is_action(action, "fail"))
        return call == CALL_EVAL ? fault_of_eval(out, 8, 0x9) : fault_of_service(out);
    if (is_action(action, "refuse"))
        return call == CALL_COMPILE ? fault_of_compiler(out, "CompilationFailure")
                                    : fault_of_image(out);
    if (is_action(action, "bundle"))
        return fault_of_bundle(out);
    for (size_t i = 0; i < sizeof plain_errors / sizeof *plain_errors; i++) {
        if (is_action(action, plain_errors[i].action))
            return fault_set(out, ENGINE_DOMAIN, plain_errors[i].code, "%s", plain_errors[i].text);
    }
    if (!is_action(action, "throw") && !is_action(action, "silent")) {
        fprintf(stderr, "stand-in: no such fault: %s\n", action);
        abort();
    }
    *out = (fault){.is_thrown = is_action(action, "throw")};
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
