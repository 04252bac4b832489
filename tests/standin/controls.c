#include "tests/standin/controls.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/standin/state.h"

#define MARKER_PREFIX "standin_"
#define SPACES " \t\r\n"

static const char *const names[CONTROL_COUNT] = {
    [CONTROL_COMPILE] = "compile",
    [CONTROL_LOAD] = "load",
    [CONTROL_EVAL] = "eval",
    [CONTROL_COMPILE_TIMES] = "compile_times",
    [CONTROL_LOAD_TIMES] = "load_times",
    [CONTROL_EVAL_TIMES] = "eval_times",
    [CONTROL_COMPILE_RATE] = "compile_rate",
    [CONTROL_LOAD_RATE] = "load_rate",
    [CONTROL_EVAL_RATE] = "eval_rate",
    [CONTROL_SEED] = "seed",
    [CONTROL_COMPILE_MS] = "compile_ms",
    [CONTROL_LOAD_MS] = "load_ms",
    [CONTROL_DISPATCH_US] = "dispatch_us",
    [CONTROL_SLEEP] = "sleep",
    [CONTROL_LOAD_CAP] = "load_cap",
    [CONTROL_FORGET] = "forget",
    [CONTROL_TARGET] = "target",
    [CONTROL_REFUSE_OP] = "refuse_op",
    [CONTROL_WRONG_OP] = "wrong_op",
    [CONTROL_CLIENT_ROUTE] = "client_route",
    [CONTROL_CACHE] = "cache",
    [CONTROL_SELF_TEST] = "self_test",
    [CONTROL_HAS_ANE] = "has_ane",
    [CONTROL_OS_BUILD] = "os_build",
    [CONTROL_DROP] = "drop",
    [CONTROL_RETYPE] = "retype",
    [CONTROL_COUNT_OBJECTS] = "count_objects",
};

/* Reads NAME, the separator and a value that ends at one of `ends`. The longest name counts. A
 * misspelt control stops the process, or the test that used it would pass for no reason. */
static void read_setting(const char *text, char separator, const char *ends, controls *out) {
    size_t found = 0;
    size_t found_length = 0;
    for (size_t i = 0; i < CONTROL_COUNT; i++) {
        size_t length = strlen(names[i]);
        if (length > found_length && strncmp(text, names[i], length) == 0 &&
            text[length] == separator) {
            found = i;
            found_length = length;
        }
    }
    if (!found_length) {
        fprintf(stderr, "stand-in: no such control: %.40s\n", text);
        abort();
    }
    const char *value = text + found_length + 1;
    size_t length = strcspn(value, ends);
    const char *next_marker = strstr(value, "_" MARKER_PREFIX);
    if (next_marker && next_marker < value + length)
        length = (size_t)(next_marker - value);
    snprintf(out->values[found], CONTROL_VALUE_SIZE, "%.*s", (int)length, value);
}

static void read_settings(const char *text, controls *out) {
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES)) {
        read_setting(text, '=', SPACES, out);
        text += strcspn(text, SPACES);
    }
}

void controls_from_markers(const char *text, controls *out) {
    memset(out, 0, sizeof *out);
    while ((text = strstr(text, MARKER_PREFIX))) {
        text += strlen(MARKER_PREFIX);
        read_setting(text, '_', SPACES "\",;)", out);
    }
}

static void read_unmarked(const char *path, controls *out) {
    memset(out, 0, sizeof *out);
    const char *environment = getenv("ANEB_STANDIN");
    read_settings(environment ? environment : "", out);
    char *text;
    size_t size;
    error_info ignored;
    if (file_read(path, &text, &size, &ignored)) {
        read_settings(text, out);
        free(text);
    }
}

static bool is_same_file(const struct stat *first, const struct stat *second) {
    return first->st_ino == second->st_ino && first->st_size == second->st_size &&
           memcmp(&first->st_mtim, &second->st_mtim, sizeof first->st_mtim) == 0;
}

void controls_read(const controls *marked, controls *out) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct stat last = {.st_size = -1};
    static controls unmarked;
    path_buffer path;
    struct stat status = {0};
    stat(state_path(path, "control"), &status);
    pthread_mutex_lock(&lock);
    if (!is_same_file(&status, &last))
        read_unmarked(path, &unmarked);
    last = status;
    *out = unmarked;
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; marked && i < CONTROL_COUNT; i++) {
        if (marked->values[i][0])
            memcpy(out->values[i], marked->values[i], CONTROL_VALUE_SIZE);
    }
}

double control_number(const controls *given, control which, double otherwise) {
    return given->values[which][0] ? strtod(given->values[which], NULL) : otherwise;
}

bool control_is(const controls *given, control which, const char *value) {
    return strcmp(given->values[which], value) == 0;
}

bool control_has(const controls *given, control which, const char *word) {
    return is_listed(given->values[which], word);
}

bool is_listed(const char *list, const char *word) {
    while (*list) {
        size_t length = strcspn(list, ",");
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}
