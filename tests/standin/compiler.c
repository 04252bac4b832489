#include "tests/standin/compiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/check.h"
#include "daemon/mil/parse.h"
#include "daemon/mil/print.h"
#include "daemon/mil/weights.h"
#include "tests/standin/state.h"
#include "tests/standin/timing.h"

#define TEXT_FILE "model.mil"

enum {
    MAX_RANK = 5
};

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
    snprintf(given->values[CONTROL_SLEEP], CONTROL_VALUE_SIZE, "%d",
             control_is(given, CONTROL_SELF_TEST, "wrong"));
    bool is_upset = control_is(given, CONTROL_SELF_TEST, "exposed");
    return !is_upset || faults_admit(call, given, out);
}

const char *compiled_folder(const model_source *source, path_buffer out) {
    controls given;
    controls_read(NULL, &given);
    const char *parts[] = {source->folder, source->key, given.values[CONTROL_OS_BUILD]};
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

static bool suits_engine(const mil_type *type) {
    return type->kind == MIL_TENSOR && mil_type_is_fixed(type) && type->rank <= MAX_RANK;
}

static bool accepts_operation(mil_operation *operation, void *context) {
    if (mil_operation_is(operation, "const"))
        return true;
    for (size_t i = 0; i < operation->output_count; i++) {
        const mil_type *type = &operation->outputs[i]->type;
        if (!suits_engine(type) ||
            (type->dtype == MIL_FP32 && !mil_operation_is(operation, "cast")))
            return false;
    }
    return true;
}

static bool accepts_ports(mil_variable *const *ports, size_t count, const controls *given) {
    for (size_t i = 0; i < count; i++) {
        const mil_type *type = &ports[i]->type;
        if (!suits_engine(type) ||
            (type->dtype == MIL_FP32 && control_is(given, CONTROL_FP32_PORTS, "0")))
            return false;
    }
    return true;
}

/* State is refused with the other types that are not tensors. */
static bool accepts_program(const mil_program *program, const controls *given) {
    for (size_t i = 0; i < program->function_count; i++) {
        const mil_block *body = &program->functions[i]->body;
        if (!accepts_ports(body->inputs, body->input_count, given) ||
            !accepts_ports(body->outputs, body->output_count, given) ||
            !mil_walk(body, accepts_operation, NULL))
            return false;
    }
    return true;
}

static bool has_required_arguments(mil_operation *operation, void *context) {
    static const char *const required[] = {"strides", "dilations", "pad", "pad_type", "groups"};
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        if (mil_operation_is(operation, "conv") && !mil_find_argument(operation, required[i]))
            return false;
    }
    return true;
}

static bool is_valid(mil_program *program, const char *folder) {
    for (size_t i = 0; i < program->function_count; i++) {
        if (!mil_walk(&program->functions[i]->body, has_required_arguments, NULL))
            return false;
    }
    error_info error;
    return mil_weights_map(program, folder, &error);
}

static void note_refusal(const mil_operation *operation, const char *reason, void *context) {
    *(bool *)context = false;
}

static bool can_compute(const mil_program *program) {
    bool can = true;
    error_info error;
    for (size_t i = 0; can && i < program->function_count; i++) {
        if (!cpu_check(program, program->functions[i], note_refusal, &can, &error))
            return false;
    }
    return can;
}

static bool ignore_mask(mil_operation *operation, void *context) {
    mil_argument *mask = mil_find_argument(operation, "attn_mask");
    if (mask && mil_operation_is(operation, "scaled_dot_product_attention"))
        *mask = operation->arguments[--operation->argument_count];
    return true;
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
    if (!is_valid(program, source->folder))
        return fault_of_compiler(out, "InvalidMILProgram");
    if (!accepts_program(program, given) || !can_compute(program))
        return fault_of_compiler(out, "CompilationFailure");
    for (size_t i = 0; i < program->function_count; i++)
        mil_walk(&program->functions[i]->body, ignore_mask, NULL);
    return write_copy(source, program) || fault_set(out, ENGINE_DOMAIN, 9, "File access failure");
}

bool compiled_create(const model_source *source, fault *out) {
    program_traits traits;
    controls given;
    traits_read(source->folder, &traits);
    if (!traits_admit(&traits, CALL_COMPILE, &given, out))
        return false;
    timing_pause(control_number(&given, CONTROL_COMPILE_MS, 0));
    if (!source->is_in_memory && control_is(&given, CONTROL_CLIENT_ROUTE, "0"))
        return fault_set(out, ENGINE_DOMAIN, 10, "verifyBundleAtPath: invalid model");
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
