#include "tests/standin/compiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/text/parse.h"
#include "daemon/mil/text/print.h"
#include "daemon/mil/weights.h"
#include "tests/standin/flaws.h"
#include "tests/standin/refusals.h"
#include "tests/standin/state.h"
#include "tests/standin/target.h"
#include "tests/standin/timing.h"

#define TEXT_FILE "model.mil"

uint64_t fnv_hash(uint64_t hash, const void *bytes, size_t size) {
    hash ^= 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

void traits_read(const char *folder, program_traits *out) {
    memset(out, 0, sizeof *out);
    path_buffer path;
    char *text;
    size_t size;
    error_info ignored;
    if (!file_read(path_join(path, folder, TEXT_FILE), &text, &size, &ignored))
        return;
    controls_from_markers(text, &out->marked);
    out->is_self_test = strstr(text, "weight = mixer, x = source") != NULL;
    free(text);
}

bool traits_admit(const program_traits *traits, call_kind call, controls *given, fault *out) {
    controls_read(&traits->marked, given);
    if (!traits->is_self_test)
        return faults_admit(call, given, out);
    given->values[CONTROL_COMPILE_MS][0] = '\0';
    given->values[CONTROL_LOAD_MS][0] = '\0';
    given->values[CONTROL_DISPATCH_US][0] = '\0';
    given->values[CONTROL_FORGET][0] = '\0';
    given->values[CONTROL_REFUSE_OP][0] = '\0';
    given->values[CONTROL_WRONG_OP][0] = '\0';
    snprintf(given->values[CONTROL_SLEEP], CONTROL_VALUE_SIZE, "%d",
             control_is(given, CONTROL_SELF_TEST, "wrong"));
    bool is_upset = control_is(given, CONTROL_SELF_TEST, "exposed");
    return !is_upset || faults_admit(call, given, out);
}

const char *compiled_folder(const model_source *source, path_buffer out) {
    controls given;
    controls_read(NULL, &given);
    const char *parts[] = {source->folder, source->key, given.values[CONTROL_OS_BUILD],
                           target_machine(&given)->name};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        hash = fnv_hash(hash, parts[i], strlen(parts[i]));
    char name[sizeof "compiled/0123456789abcdef"];
    snprintf(name, sizeof name, "compiled/%016" PRIx64, hash);
    return state_path(out, name);
}

/* In nanoseconds; -1 if it has none. */
static int64_t date_of_text(const char *folder) {
    path_buffer path;
    struct stat status;
    if (stat(path_join(path, folder, TEXT_FILE), &status) != 0)
        return -1;
    return status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
}

bool compiled_exists(const model_source *source) {
    path_buffer folder;
    int64_t source_date = date_of_text(source->folder);
    return source_date >= 0 && date_of_text(compiled_folder(source, folder)) >= source_date;
}

void compiled_purge(const model_source *source) {
    path_buffer folder;
    if (date_of_text(compiled_folder(source, folder)) >= 0)
        counter_add(COUNT_PURGES, 1);
    remove_tree(folder);
}

typedef struct {
    const char *from;
    const char *to;
} copying;

static bool copy_weights(const char *name, const struct stat *status, void *context) {
    const copying *job = context;
    if (strcmp(name, TEXT_FILE) == 0)
        return true;
    path_buffer path;
    char *bytes;
    size_t size;
    error_info error;
    if (!file_read(path_join(path, job->from, name), &bytes, &size, &error))
        return false;
    bool copied = folder_create_parent(path_join(path, job->to, name), &error) &&
                  file_write(path, bytes, size, &error);
    free(bytes);
    return copied;
}

/* The text comes last and whole, so a compile that is killed leaves no copy. */
static bool write_copy(const model_source *source, const mil_program *program) {
    path_buffer folder;
    path_buffer partial;
    path_buffer path;
    error_info error;
    remove_tree(compiled_folder(source, folder));
    if (!folder_create(folder, &error) ||
        !folder_walk(source->folder, copy_weights, &(copying){source->folder, folder}))
        return false;
    FILE *file = fopen(path_join(partial, folder, "partial"), "we");
    if (!file)
        return false;
    mil_print(program, file);
    return fclose(file) == 0 && rename(partial, path_join(path, folder, TEXT_FILE)) == 0;
}

static bool translate(const model_source *source, mil_program *program, const controls *given,
                      fault *out) {
    error_info error;
    if (!mil_weights_map(program, source->folder, &error))
        return fault_of_compiler(out, "InvalidMILProgram");
    if (source->is_in_memory && program->weight_file_count > 1 &&
        target_machine(given)->macos >= 27)
        return fault_of_bundle(out);
    if (!refusals_admit(program, given, out))
        return false;
    flaws_add(program, given);
    return write_copy(source, program) || fault_set(out, ENGINE_DOMAIN, 9, "File access failure");
}

static bool compile(const model_source *source, const program_traits *traits, fault *out) {
    controls given;
    if (!traits_admit(traits, CALL_COMPILE, &given, out))
        return false;
    timing_pause(control_number(&given, CONTROL_COMPILE_MS, 0));
    if (!source->is_in_memory && control_is(&given, CONTROL_CLIENT_ROUTE, "0"))
        return fault_of_bundle(out);
    if (date_of_text(source->folder) < 0)
        return fault_set(out, ENGINE_DOMAIN, 16, "File not found");
    path_buffer path;
    mil_program *program;
    error_info error;
    if (!mil_parse_file(path_join(path, source->folder, TEXT_FILE), 0, &program, &error))
        return fault_of_compiler(out, "InvalidMILProgram");
    bool compiled = translate(source, program, &given, out);
    mil_program_free(program);
    return compiled;
}

bool compiled_create(const model_source *source, fault *out) {
    program_traits traits;
    traits_read(source->folder, &traits);
    bool compiled = compile(source, &traits, out);
    counter_add(COUNT_FAILED_COMPILES, !compiled && !traits.is_self_test);
    return compiled;
}
