#include "tests/fuzz/model_file.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/import/check/report.h"
#include "daemon/import/scan.h"
#include "daemon/import/write/interface.h"
#include "daemon/mil/text/parse.h"
#include "daemon/mil/text/print.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "proto/base/text.h"

enum {
    MOST_OPERATIONS = 1000
};

static path_buffer folder;

static void remove_folder(void) {
    remove_tree(folder);
}

const char *scratch_folder(void) {
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        path_join(folder, parent ? parent : "/tmp", "aneb-fuzz-XXXXXX");
        require_memory(mkdtemp(folder));
        atexit(remove_folder);
    }
    return folder;
}

const char *scratch_write(const char *name, const void *bytes, size_t size) {
    static path_buffer path;
    error_info error;
    remove_tree(path_join(path, scratch_folder(), name));
    if (!file_write(path, bytes, size, &error))
        abort();
    return path;
}

static void check_message(const error_info *error) {
    assert(error->code != CODE_OK && *error->message && text_is_utf8(error->message));
}

static void check_text_is_readable(const mil_program *program) {
    char *text;
    size_t size;
    FILE *stream = require_memory(open_memstream(&text, &size));
    mil_print(program, stream);
    fclose(stream);
    mil_program *again;
    error_info error;
    if (!mil_parse_text(text, size, 0, &again, &error)) {
        fprintf(stderr, "%s\n%s\n", text, error.message);
        abort();
    }
    mil_program_free(again);
    free(text);
}

void check_interface(mil_program *program) {
    for (size_t i = 0; i < program->function_count; i++) {
        port_list ports = ports_list(program, program->functions[i]);
        const mil_interface *declared = &ports.function->interface;
        json_t *json = json_loads(interface_text(program, &ports), 0, NULL);
        assert(json_is_object(json) == (declared->inputs.count + declared->outputs.count > 0));
        json_decref(json);
    }
}

static bool exercise_import(mil_program *program, bool optimize, error_info *error) {
    Aneb__Scan *scan;
    normal_program normal;
    check_interface(program);
    if (!scan_program(program, &scan, error) ||
        !normalise(program, &(normal_options){.optimize = optimize}, &normal, error))
        return false;
    check_text_is_readable(program);
    return true;
}

static bool exercise_report(mil_program *program, report_kind kind, size_t choice,
                            error_info *error) {
    static const char *const targets[] = {"m2-macos14", "m2-macos27", "m4-macos27"};
    path_buffer parts;
    remove_tree(path_join(parts, scratch_folder(), "parts"));
    report_options options = {
        .kind = kind,
        .split = {.target = targets[choice % 3], .halves = choice % 2},
        .emit_folder = choice % 5 == 0 ? parts : NULL,
    };
    char *text;
    size_t size;
    FILE *stream = require_memory(open_memstream(&text, &size));
    bool reported = report_write(program, scratch_folder(), &options, stream, error);
    fclose(stream);
    assert(reported == (size > 0));
    free(text);
    return reported;
}

void exercise_main_file(source_format format, const uint8_t *bytes, size_t size) {
    const char *path = scratch_write("main", bytes, size);
    for (int use = 0; use < 3; use++) {
        mil_program *program;
        error_info error = {0};
        if (!source_read(path, "main", format, MOST_OPERATIONS, &program, &error)) {
            check_message(&error);
            return;
        }
        report_kind kind = use == 1 ? REPORT_INSPECT : REPORT_CHECK;
        if (use == 0 ? !exercise_import(program, size % 2, &error)
                     : !exercise_report(program, kind, size, &error))
            check_message(&error);
        mil_program_free(program);
    }
}
