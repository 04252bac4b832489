#include "daemon/import/scan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/import/passes/ports.h"
#include "daemon/import/passes/shapes.h"
#include "daemon/import/read/source.h"
#include "daemon/mil/names.h"
#include "proto/port.h"

enum {
    MOST_PORTS = 1024 /* That a plan can bind in one step. */
};

static int compare_paths(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

/* A Mac's disk does not tell upper case from lower. */
static bool is_main_file(const char *path) {
    return strcasecmp(path, MAIN_FILE_MIL) == 0 || strcasecmp(path, MAIN_FILE_MLMODEL) == 0;
}

static bool list_paths(mil_program *program, Aneb__Scan *scan, error_info *error) {
    name_table seen = {.arena = &program->arena};
    for (size_t i = 0; i < program->blob_count; i++) {
        mil_value *value = program->blobs[i];
        if (is_main_file(value->blob_path))
            return MIL_FAIL(error, CODE_INVALID_MODEL, program, value->position,
                            "a weight file cannot be named %s; rename it", value->blob_path);
        void **slot = names_slot(&seen, value->blob_path);
        if (!*slot)
            ARENA_APPEND(&program->arena, scan->paths, scan->n_paths, (char *)value->blob_path);
        *slot = value;
    }
    if (scan->n_paths > 1)
        qsort(scan->paths, scan->n_paths, sizeof *scan->paths, compare_paths);
    return true;
}

/* The import has the say on an output that cannot cross a port, so here it is only left out. */
static void describe_outputs(mil_program *program, mil_function *function, Aneb__Function *out) {
    port_list list = ports_list(program, function);
    for (size_t i = function->body.input_count; i < list.count; i++) {
        const mil_variable *output = function->body.outputs[list.ports[i].output];
        error_info ignored;
        if (!port_check_type(program, output, &ignored))
            continue;
        Aneb__Port *port = port_message(program, list.ports[i].name, ANEB__ROLE__ROLE_OUTPUT,
                                        !mil_type_is_fixed(&output->type), &output->type);
        ARENA_APPEND(&program->arena, out->outputs, out->n_outputs, port);
    }
}

static bool describe_function(mil_program *program, mil_function *function, Aneb__Function *out,
                              error_info *error) {
    aneb__function__init(out);
    out->name = (char *)function->name;
    size_t port_count = function->body.input_count + function->body.output_count;
    if (port_count > MOST_PORTS)
        return FAIL(error, CODE_LIMIT,
                    "%s: the function '%s' has %zu ports, and at most %d can be bound; join some",
                    program->file_name, function->name, port_count, MOST_PORTS);
    describe_outputs(program, function, out);
    for (size_t i = 0; i < function->body.input_count; i++) {
        const mil_variable *input = function->body.inputs[i];
        if (!port_check_type(program, input, error))
            return false;
        mil_type type = shape_default(function, i);
        Aneb__Role role = type.kind == MIL_STATE ? ANEB__ROLE__ROLE_STATE : ANEB__ROLE__ROLE_INPUT;
        Aneb__Port *port =
            port_message(program, input->name, role, !mil_type_is_fixed(&input->type), &type);
        ARENA_APPEND(&program->arena, out->ports, out->n_ports, port);
    }
    return true;
}

static bool describe_signature(mil_program *program, Aneb__Signature *out, error_info *error) {
    aneb__signature__init(out);
    const mil_function *chosen = source_default_function(program);
    if (chosen)
        out->default_function = (char *)chosen->name;
    for (size_t i = 0; i < program->function_count; i++) {
        Aneb__Function *function = arena_allocate(&program->arena, 1, sizeof *function);
        if (!describe_function(program, program->functions[i], function, error))
            return false;
        ARENA_APPEND(&program->arena, out->functions, out->n_functions, function);
    }
    return true;
}

bool scan_program(mil_program *program, Aneb__Scan **out, error_info *error) {
    Aneb__Scan *scan = arena_allocate(&program->arena, 1, sizeof *scan);
    aneb__scan__init(scan);
    scan->signature = arena_allocate(&program->arena, 1, sizeof *scan->signature);
    *out = scan;
    return list_paths(program, scan, error) && describe_signature(program, scan->signature, error);
}
